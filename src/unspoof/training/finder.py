"""Training and exporting the face finder."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspoof.data.manifest import Sample
from unspoof.inference.finder import FINDER_FILE, STRIDE
from unspoof.training.backbones import Normalise, load_backbone
from unspoof.training.config import FinderConfig
from unspoof.training.finder_data import CELL, Scenes
from unspoof.training.graphs import write_graph
from unspoof.training.loop import Batch, Task, fit
from unspoof.training.run_folder import make_once

_WIDTH = 32


def _separable(kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(_WIDTH, _WIDTH, kernel, padding=kernel // 2, groups=_WIDTH, bias=False),
        nn.Conv2d(_WIDTH, _WIDTH, 1, bias=False),
        nn.BatchNorm2d(_WIDTH),
        nn.ReLU(),
    )


class FinderNetwork(nn.Module):
    """A small feature pyramid over strides 32, 16 and 8."""

    def __init__(self, config: FinderConfig) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.backbone = load_backbone(config.backbone, config.weights, features_only=True)
        # The last stage only widens the features for ImageNet's classifier.
        self.backbone.blocks = self.backbone.blocks[:-1]
        with torch.no_grad():
            levels = self._levels(torch.zeros(2, 3, 64, 64))
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(level.shape[1], _WIDTH, 1, bias=False), nn.BatchNorm2d(_WIDTH))
            for level in levels
        )
        self.mix = nn.ModuleList(_separable(kernel) for kernel in (5, 3, 3))
        self.refine = _separable(3)
        self.head = nn.Conv2d(_WIDTH, 5, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 1.5, 1.8]))

    def _levels(self, images: Tensor) -> list[Tensor]:
        net = self.backbone
        features = net.act1(net.bn1(net.conv_stem(images)))
        outputs = [features := stage(features) for stage in net.blocks]
        return [outputs[-1], outputs[-2], outputs[1]]

    def cells(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's face logit, and its box as centre x, centre y, width and height."""
        merged = None
        levels = self._levels(self.normalise(pixels))
        for level, lateral, mix in zip(levels, self.lateral, self.mix, strict=True):
            level = lateral(level)
            if merged is not None:
                level = level + functional.interpolate(merged, scale_factor=2.0)
            merged = mix(level)
        raw = self.head(self.refine(merged)).permute(0, 2, 3, 1).float()
        ones = torch.ones_like(raw[..., 0])
        grid = (torch.stack([ones.cumsum(2), ones.cumsum(1)], -1) - 0.5) * CELL
        sizes = raw[..., 3:].exp() * CELL
        return raw[..., 0], torch.cat([grid + raw[..., 1:3] * sizes.detach() / 4, sizes], -1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes = self.cells(pixels)
        return logits.sigmoid(), boxes


class FinderTask(Task):
    def __init__(self, config: FinderConfig, samples: Sequence[Sample], folder: Path) -> None:
        super().__init__(config, Scenes(samples, config.size), len(samples), folder)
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
    make_once(file, lambda: write_graph(task.network, example, ["scores", "boxes"], file, (sides,)))
