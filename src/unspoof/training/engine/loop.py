"""The one Lightning path: devices, precision, schedule, checkpoints, history and resume."""

import logging
import math
import os
import signal
import time
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments.slurm import SLURMEnvironment
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.utils.data import DataLoader

from unspoof.data.tables import write_table
from unspoof.errors import UnspoofError
from unspoof.file_names import CHECKPOINT_FILE, HISTORY_FILE, TENSORBOARD_FOLDER
from unspoof.files import atomic
from unspoof.training.config import RunConfig
from unspoof.training.datasets.draws import Draw, Draws, StepBatches
from unspoof.training.engine.devices import compute_device, loader_workers, precision

Batch = dict[str, Tensor]

log = logging.getLogger(__name__)


class Task(lightning.LightningModule):
    """A training method. Subclasses give the loss, and may measure each epoch."""

    def __init__(self, config: RunConfig, draw: Draw, rows: int, folder: Path) -> None:
        super().__init__()
        self.config, self.draw, self.folder = config, draw, folder
        self.step_images = config.batch_size * config.devices * config.nodes
        self.epoch_steps = math.ceil((config.epoch_images or rows) / self.step_images)
        self.total_steps = self.epoch_steps * config.epochs
        self.batch_size = config.batch_size
        self.history: list[dict[str, float]] = []
        self._first_step = 0
        self._epoch_loss = self._step_loss = 0.0
        self._saved_at = self._logged_at = time.monotonic()

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def after_step(self) -> None:
        """Update whatever follows the weights, such as a moving average."""

    def measure(self) -> dict[str, float]:
        """Figures for this epoch's row of the history."""
        return {}

    def train_dataloader(self) -> DataLoader[Any]:
        config = self.config
        batches = StepBatches(
            self._first_step, self.batch_size, self.global_rank, self.trainer.world_size
        )
        return DataLoader(
            Draws(self.draw, config.seed),
            batch_sampler=batches,  # type: ignore[arg-type]
            num_workers=loader_workers(config, self.device),
            pin_memory=self.device.type == "cuda",
        )

    def configure_optimizers(self) -> OptimizerLRScheduler:
        config = self.config
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in self.named_parameters():
            if parameter.requires_grad:
                lr = config.lr if ".backbone." in name else config.head_lr
                decays = parameter.ndim > 1 and not name.endswith(("_token", "pos_embed"))
                groups.setdefault((lr, config.weight_decay * decays), []).append(parameter)
        # With no weight decay, AdamW is Adam.
        optimizer = torch.optim.AdamW(
            [{"params": group, "weight_decay": decay} for (_, decay), group in groups.items()],
            # Under mixed precision, Lightning cannot clip a fused optimiser's gradients.
            fused=self.trainer.precision == "32-true" or None,
        )
        steps = max(self.total_steps, 4)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer,
            max_lr=[lr for lr, _ in groups],
            total_steps=steps + 1,
            pct_start=max(config.warmup, 2 / steps),
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, batch: Batch, _: int) -> Tensor:
        torch.manual_seed(hash((self.config.seed, self.global_step, self.global_rank)))
        loss = self.loss(batch)
        shared = float(self.trainer.strategy.reduce(loss.detach().clone()))
        if not math.isfinite(shared):
            raise self.stopped(f"the loss is {shared}: lower lr, or set precision=fp32")
        self._epoch_loss += shared
        self._step_loss = shared
        return loss

    def _plot(self, figures: dict[str, float]) -> None:
        if self.logger:
            self.logger.log_metrics(figures, self.global_step)

    def on_train_batch_end(self, *_: Any) -> None:
        self.after_step()
        rate = self.trainer.optimizers[0].param_groups[-1]["lr"]
        self._plot({"step/loss": self._step_loss, "step/head_lr": rate})
        step, now = self.global_step, time.monotonic()
        epoch_over = step % self.epoch_steps == 0
        if epoch_over:
            self._record_epoch()
        elif now - self._logged_at > 30 and self.trainer.is_global_zero:
            mean = self._epoch_loss / (step % self.epoch_steps)
            log.info("step %d of %d, loss %.4f", step, self.total_steps, mean)
            self._logged_at = now
        overdue = now - self._saved_at >= self.config.checkpoint_seconds
        if self.trainer.strategy.reduce_boolean_decision(epoch_over or overdue, all=False):
            self._save()

    def stopped(self, cause: str) -> UnspoofError:
        kept = (self.folder / CHECKPOINT_FILE).exists()
        return UnspoofError(
            f"training stopped at step {self.global_step}: {cause}"
            + (f". The last good checkpoint is in {self.folder}" if kept else "")
        )

    def _record_epoch(self) -> None:
        row = {
            "epoch": self.global_step // self.epoch_steps,
            "images": self.global_step * self.step_images,
            "loss": self._epoch_loss / self.epoch_steps,
        }
        with torch.no_grad():
            self.history.append(row | self.measure())
        self._epoch_loss = 0.0
        self._plot({f"epoch/{name}": value for name, value in self.history[-1].items()})
        if self.trainer.is_global_zero:
            figures = self.history[-1].items()
            log.info(", ".join(f"{name} {round(value, 5)}" for name, value in figures))
            write_history(self.history, self.folder)

    def _save(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise self.stopped("the weights are no longer finite: lower lr")
        if self.trainer.is_global_zero:
            with atomic(self.folder / CHECKPOINT_FILE) as scratch:
                self.trainer.save_checkpoint(scratch, weights_only=False)
        else:  # Every process takes part, though only the first one writes.
            self.trainer.save_checkpoint(self.folder / CHECKPOINT_FILE, weights_only=False)
        self.trainer.strategy.barrier()
        self._saved_at = time.monotonic()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["progress"] = {"history": self.history, "epoch_loss": self._epoch_loss}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._first_step = checkpoint["global_step"]
        self.history = checkpoint["progress"]["history"]
        self._epoch_loss = checkpoint["progress"]["epoch_loss"]
        # A run that was given more epochs joins the longer schedule at the step it had reached.
        for key in ("total_steps", "_schedule_phases"):
            checkpoint["lr_schedulers"][0].pop(key)


def write_history(history: list[dict[str, float]], folder: Path) -> None:
    rows = ([f"{value:.8g}" for value in row.values()] for row in history)
    write_table(folder / HISTORY_FILE, list(history[0]), rows)


def check_launcher(config: RunConfig) -> None:
    """Slurm and torchrun fix the number of processes, whatever the settings ask for."""
    wanted, launched = config.devices * config.nodes, os.environ.get("WORLD_SIZE")
    if not launched and SLURMEnvironment.detect():
        launched = os.environ["SLURM_NTASKS"]
    if launched and int(launched) != wanted:
        raise UnspoofError(
            f"devices and nodes ask for {wanted} processes, but the launcher gives {launched}: "
            "make them agree (in Slurm, --ntasks-per-node is devices)"
        )


def fit(task: Task) -> None:
    """Train to the last step, from the checkpoint if any."""
    config, checkpoint = task.config, task.folder / CHECKPOINT_FILE
    device = compute_device(config)
    several = config.devices * config.nodes > 1
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    trainer = lightning.Trainer(
        accelerator=device.type,
        devices=config.devices,
        num_nodes=config.nodes,
        # The others wait while the first process exports a teacher and runs it.
        strategy=DDPStrategy(timeout=timedelta(days=1)) if several else "auto",
        precision=precision(config, device),
        max_steps=task.total_steps,
        max_epochs=-1,
        gradient_clip_val=config.clip_norm,
        use_distributed_sampler=False,
        logger=config.tensorboard and TensorBoardLogger(task.folder, TENSORBOARD_FOLDER, ""),
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    if checkpoint.exists():
        log.info("resuming from %s", checkpoint)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        try:
            resumed = checkpoint if checkpoint.exists() else None
            trainer.fit(task, ckpt_path=resumed, weights_only=True)
        except SIGTERMException:  # Left alone, it exits with status 0.
            raise SystemExit(128 + signal.SIGTERM) from None
    # Every process leaves with the first one's weights and batch statistics.
    task.load_state_dict(torch.load(checkpoint, "cpu", weights_only=True)["state_dict"])
