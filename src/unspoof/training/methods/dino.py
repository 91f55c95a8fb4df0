"""DINO pre-training: a student learns to match a slowly moving teacher across views of a face."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from unspoof.data.manifest import Sample
from unspoof.file_names import WEIGHTS_FILE
from unspoof.files import atomic
from unspoof.training.config import PretrainConfig
from unspoof.training.datasets.dino import MultiCrop
from unspoof.training.engine.ema import update_ema
from unspoof.training.engine.loop import Batch, Task, fit
from unspoof.training.engine.run_folder import make_once
from unspoof.training.models.dino import DinoNetwork


def dino_loss(student_logits: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """Cross-entropy over every pair of a teacher's view and a different student view."""
    log_chances = (student_logits / temperature).log_softmax(-1)
    pairs = -torch.einsum("tbk,sbk->ts", targets, log_chances) / targets.shape[1]
    return (pairs.sum() - pairs.diagonal().sum()) / (pairs.numel() - len(targets))


def collapse_signs(targets: Tensor, features: Tensor) -> Tensor:
    """Three figures that fall to zero when the teacher's output stops depending on the image."""
    chances, unit = targets.flatten(0, 1), functional.normalize(features.flatten(0, 1), dim=-1)
    most = math.log(chances.shape[1])
    sharpness = 1 - torch.special.entr(chances).sum(1).mean() / most
    variety = torch.special.entr(chances.mean(0)).sum() / most
    return torch.stack([sharpness, variety, unit.std(0).mean() * unit.shape[1] ** 0.5])


# Each sign's name, the floor below which it means collapse, and the cause.
COLLAPSES = (
    ("sharpness", 0.005, "the teacher's outputs are uniform: lower teacher_temperature"),
    ("variety", 0.02, "one prototype takes every image: raise teacher_temperature"),
    ("feature_spread", 0.02, "every image has the same features: lower lr, and check the photos"),
)


class DinoTask(Task):
    config: PretrainConfig
    centre: Tensor
    signs: Tensor
    bad_steps: Tensor

    def __init__(self, config: PretrainConfig, samples: Sequence[Sample], folder: Path) -> None:
        super().__init__(config, MultiCrop(config, samples), len(samples), folder)
        self.student = DinoNetwork(config)
        self.teacher = copy.deepcopy(self.student).requires_grad_(False).eval()
        self.register_buffer("centre", torch.zeros(config.prototypes))
        self.register_buffer("signs", torch.zeros(len(COLLAPSES)))
        self.register_buffer("bad_steps", torch.zeros(len(COLLAPSES)))

    def loss(self, batch: Batch) -> Tensor:
        config = self.config
        with torch.no_grad():
            logits, features = self.teacher(batch["global"])
            mean = self.trainer.strategy.reduce(logits.mean((0, 1)))
            if self.global_step == 0:
                self.centre.copy_(mean)
            targets = ((logits - self.centre) / config.teacher_temperature).softmax(-1)
            self.centre.lerp_(mean, 1 - config.centre_momentum)
            self._watch(self.trainer.strategy.reduce(collapse_signs(targets, features)))
        student_logits = self.student(*batch.values())[0]
        with torch.autocast(self.device.type, enabled=False):
            return dino_loss(student_logits, targets, config.student_temperature)

    def _watch(self, signs: Tensor) -> None:
        self.signs.copy_(signs)
        floors = signs.new_tensor([floor for _, floor, _ in COLLAPSES])
        self.bad_steps.copy_((self.bad_steps + 1) * (signs < floors))
        for steps, (_, _, cause) in zip(self.bad_steps.tolist(), COLLAPSES, strict=True):
            if steps >= self.config.collapse_patience:
                raise self.stopped(f"DINO collapsed, as {cause}")

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # A fresh head's gradients would damage the backbone, so it learns alone at first.
        thawed_steps = self.global_step - self.config.head_only * self.total_steps
        if thawed_steps < 0:
            self.student.backbone.zero_grad(set_to_none=True)
            self.student.prototypes.grad = None
        elif self.config.head_only:
            # The schedule is near its peak by now, so the backbone gets a warm-up of its own.
            ramp = min((thawed_steps + 1) / (self.config.warmup * self.total_steps + 1), 1)
            backbone = set(self.student.backbone.parameters())
            for group in optimizer.param_groups:
                if not backbone.isdisjoint(group["params"]):
                    group["lr"] *= ramp

    def after_step(self) -> None:
        remaining = (1 + math.cos(math.pi * self.global_step / self.total_steps)) / 2
        update_ema(self.teacher, self.student, 1 - (1 - self.config.teacher_momentum) * remaining)

    def measure(self) -> dict[str, float]:
        return dict(zip((name for name, _, _ in COLLAPSES), self.signs.tolist(), strict=True))


def pretrain_backbone(config: PretrainConfig, samples: Sequence[Sample], folder: Path) -> None:
    torch.manual_seed(config.seed)
    task = DinoTask(config, samples, folder)
    fit(task)

    def save() -> None:
        with atomic(folder / WEIGHTS_FILE) as scratch:
            weights = task.teacher.backbone.state_dict()
            save_file({name: tensor.contiguous() for name, tensor in weights.items()}, scratch)

    make_once(folder / WEIGHTS_FILE, save)
