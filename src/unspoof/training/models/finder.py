"""The face finder's network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspoof.training.config import FinderConfig
from unspoof.training.models.backbones import Normalise, load_backbone

CELL = 8  # The stride of the output.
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
