"""Training and exporting the face finder."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from unspoof.data.manifest import Sample
from unspoof.file_names import FINDER_FILE
from unspoof.inference.finder import STRIDE
from unspoof.training.config import FinderConfig
from unspoof.training.datasets.finder import FinderExamples
from unspoof.training.engine.loop import Batch, Task, fit
from unspoof.training.engine.run_folder import make_once
from unspoof.training.export.graphs import write_graph
from unspoof.training.models.finder import FinderNetwork


class FinderTask(Task):
    def __init__(self, config: FinderConfig, samples: Sequence[Sample], folder: Path) -> None:
        super().__init__(config, FinderExamples(samples, config.size), len(samples), folder)
        self.network = FinderNetwork(config).to(memory_format=torch.channels_last)

    def loss(self, batch: Batch) -> Tensor:
        logits, boxes = self.network.cells(batch["pixels"])
        heat, wanted = batch["heat"], batch["boxes"]
        entropy = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
        focal = entropy * (logits.sigmoid() - heat).square() * batch["heat_weight"]
        shift = ((boxes[..., :2] - wanted[..., :2]) / wanted[..., 2:]).abs().sum(-1)
        stretch = (boxes[..., 2:] / wanted[..., 2:]).log().abs().sum(-1)
        misfit = (2 * shift + stretch) * batch["box_weight"]
        return (focal.sum() + misfit.sum()) / len(logits)


def train_finder(config: FinderConfig, samples: Sequence[Sample], folder: Path) -> None:
    torch.manual_seed(config.seed)
    task = FinderTask(config, samples, folder)
    fit(task)
    dim = torch.export.Dim
    sides = {1: STRIDE * dim("rows", max=256), 2: STRIDE * dim("columns", max=256)}
    example = {"pixels": torch.zeros(1, 6 * STRIDE, 8 * STRIDE, 3, dtype=torch.uint8)}
    file = folder / FINDER_FILE
    outputs = ["scores", "boxes"]
    make_once(file, lambda: write_graph(task.network, example, outputs, file, (sides,), half=True))
