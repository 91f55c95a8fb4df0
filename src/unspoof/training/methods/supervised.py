"""Fine-tuning the classifier."""

import copy
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import default_collate

from unspoof.data.manifest import Sample
from unspoof.errors import UnspoofError
from unspoof.evaluation import metrics
from unspoof.file_names import CHECKPOINT_FILE, HEADS_FOLDER
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.classifier import ClassifierExamples, plain_examples
from unspoof.training.datasets.draws import Example
from unspoof.training.datasets.splits import Splits, evenly_by_label
from unspoof.training.engine.ema import update_ema
from unspoof.training.engine.loop import Batch, Task, fit
from unspoof.training.methods.linear_probe import start_from_probe
from unspoof.training.methods.warm_start import continued_network
from unspoof.training.models.classifier import SILENT_BIAS, Classifier

_MAX_VIEWS = 10  # Of each row, in tuning the heads.


def focal_loss(logits: Tensor, targets: Tensor, gamma: float) -> Tensor:
    """Each example's loss, for hard or soft targets. At gamma 0 it is cross-entropy."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return entropy * (logits.sigmoid() - targets).abs().pow(gamma) if gamma else entropy


class SupervisedTask(Task):
    config: TrainConfig

    def __init__(
        self,
        config: TrainConfig,
        network: Classifier,
        examples: ClassifierExamples,
        rows: Splits,
        folder: Path,
    ) -> None:
        super().__init__(config, examples, len(rows.labelled), folder)
        # A teacher's pseudo-labels come on top of each step's labelled images.
        self.batch_size = round(config.batch_size / (1 - examples.pseudo_label_share))
        self.network = network
        self.averaged = copy.deepcopy(network).requires_grad_(False).eval()
        self._dev = evenly_by_label(rows.dev, config.dev_images)

    def loss(self, batch: Batch) -> Tensor:
        logits = self.network(batch["pixels"], batch["face"])
        live, face, is_face = logits[:, :-1].amin(1), logits[:, -1], batch["is_face"]
        if self.config.families:  # An attack teaches its own family's head, unless that is silent.
            own = logits.gather(1, batch["family"].clamp(min=0)[:, None])[:, 0]
            live = torch.where((batch["family"] >= 0) & (own < SILENT_BIAS / 2), own, live)
        loss = focal_loss(live, batch["target"], self.config.focal_gamma) * is_face
        if self.config.faces:
            loss = loss + 0.3 * focal_loss(face, is_face, 0)
        return loss.mean()

    def after_step(self) -> None:
        span = self.config.average * self.global_step / 2
        update_ema(self.averaged, self.network, 1 - 1 / max(span, 1))

    def measure(self) -> dict[str, float]:
        """Dev errors of the averaged weights at a threshold of one half."""
        logits, live = predict(self.averaged, plain_examples(self._dev, self.config))
        if live.all() or not live.any():
            raise UnspoofError("the readable dev photos do not include both labels")
        lives, attacks = np.sort(logits[live]), np.sort(logits[~live])
        apcer, bpcer = metrics.accepted_share(attacks, 0), metrics.rejected_share(lives, 0)
        return {
            "apcer": apcer,
            "bpcer": bpcer,
            "acer": (apcer + bpcer) / 2,
            "accuracy": float(((logits >= 0) == live).mean()),
            "eer": metrics.eer(lives, attacks),
        }


@torch.no_grad()
def predict(
    network: Classifier, examples: Iterable[Example]
) -> tuple[metrics.Scores, np.typing.NDArray[np.bool_]]:
    """Each example's live logit, and whether it is live."""
    device, remaining = network.mean.device, iter(examples)
    logits, targets = [], []
    while some := list(islice(remaining, 8)):
        batch = default_collate(some)
        logits += (
            network(batch["pixels"].to(device), batch["face"].to(device))[:, :-1].amin(1).tolist()
        )
        targets += batch["target"].tolist()
    return np.array(logits), np.array(targets) > 0.5


def _tune_heads(
    network: Classifier,
    examples: ClassifierExamples,
    rows: Splits,
    config: TrainConfig,
    folder: Path,
) -> None:
    """Move a model's heads from where they are. A fresh fit would forget what they know."""
    images = min(config.probe_images, _MAX_VIEWS * len(rows.labelled))
    config = config.model_copy(update={"epochs": 1, "epoch_images": images})
    tuned = [parameter for parameter in network.backbone.parameters() if parameter.requires_grad]
    network.backbone.requires_grad_(False)
    fit(task := SupervisedTask(config, network, examples, rows, folder))
    network.load_state_dict(task.averaged.state_dict())
    for parameter in tuned:
        parameter.requires_grad_()


def train_classifier(
    config: TrainConfig,
    rows: Splits,
    folder: Path,
    faces: Sequence[Sample] = (),
    pseudo_labels: Sequence[tuple[Sample, float]] = (),
) -> Classifier:
    """Train in `folder`, or resume there, and return the averaged network."""
    torch.manual_seed(config.seed)
    network = continued_network(config) if config.init else Classifier(config)
    examples = ClassifierExamples(config, rows.labelled, faces, pseudo_labels)
    if config.probe_images and not (folder / CHECKPOINT_FILE).exists():
        labelled = ClassifierExamples(config, rows.labelled, faces)
        if config.init:
            _tune_heads(network, labelled, rows, config, folder / HEADS_FOLDER)
        else:
            start_from_probe(network, labelled, len(rows.labelled), config, folder)
    if not config.epochs:
        return network.eval()
    task = SupervisedTask(config, network, examples, rows, folder)
    fit(task)
    return task.averaged.cpu().eval()
