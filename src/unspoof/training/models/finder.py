"""The networks that find faces and their landmarks."""

import torch
from timm.layers.conv2d_same import Conv2dSame
from torch import Tensor, nn
from torch.nn import functional

from unspoof.training.config import RunConfig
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


class _HalvingConv(nn.Conv2d):
    """TensorFlow's "same" padding for even sides, where it is a constant that exports quickly."""

    def forward(self, images: Tensor) -> Tensor:
        total = self.kernel_size[0] - 2
        return super().forward(functional.pad(images, [total // 2, total - total // 2] * 2))


class Pyramid(nn.Module):
    """A small feature pyramid over strides 32, 16 and 8, with `outputs` numbers a cell."""

    def __init__(self, config: RunConfig, outputs: int) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.backbone = load_backbone(config.backbone, config.weights, features_only=True)
        # The last stage only widens the features for ImageNet's classifier.
        self.backbone.blocks = self.backbone.blocks[:-1]
        for module in self.backbone.modules():
            if isinstance(module, Conv2dSame):
                module.__class__ = _HalvingConv  # type: ignore[assignment]
        with torch.no_grad():
            levels = self._levels(torch.zeros(2, 3, 64, 64))
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(level.shape[1], _WIDTH, 1, bias=False), nn.BatchNorm2d(_WIDTH))
            for level in levels
        )
        self.mix = nn.ModuleList(_separable(kernel) for kernel in (5, 3, 3))
        self.refine = _separable(3)
        self.head = nn.Conv2d(_WIDTH, outputs, 1)
        nn.init.normal_(self.head.weight, std=0.01)

    def _levels(self, images: Tensor) -> list[Tensor]:
        net = self.backbone
        features = net.act1(net.bn1(net.conv_stem(images)))
        outputs = [features := stage(features) for stage in net.blocks]
        return [outputs[-1], outputs[-2], outputs[1]]

    def outputs(self, pixels: Tensor) -> Tensor:
        """Of shape (batch, rows, columns, outputs)."""
        merged = None
        levels = self._levels(self.normalise(pixels))
        for level, lateral, mix in zip(levels, self.lateral, self.mix, strict=True):
            level = lateral(level)
            if merged is not None:
                level = level + functional.interpolate(merged, scale_factor=2.0)
            merged = mix(level)
        raw: Tensor = self.head(self.refine(merged))
        return raw.permute(0, 2, 3, 1).float()


def _cell_centres(raw: Tensor) -> Tensor:
    ones = torch.ones_like(raw[..., 0])
    return (torch.stack([ones.cumsum(2), ones.cumsum(1)], -1) - 0.5) * CELL


class FinderNetwork(Pyramid):
    def __init__(self, config: RunConfig) -> None:
        super().__init__(config, 5)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 1.5, 1.8]))

    def cells(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's face logit, and its box as centre x, centre y, width and height."""
        raw = self.outputs(pixels)
        grid = _cell_centres(raw)
        sizes = raw[..., 3:].exp() * CELL
        return raw[..., 0], torch.cat([grid + raw[..., 1:3] * sizes.detach() / 4, sizes], -1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes = self.cells(pixels)
        return logits.sigmoid(), boxes


class LandmarkNetwork(Pyramid):
    """Cells vote on each point near them, so that the points follow the picture, not a prior."""

    def __init__(self, config: RunConfig) -> None:
        super().__init__(config, 6 * 3)  # For five points and the pose: a weight and two numbers.
        self._size = config.size

    def votes(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's weight on each point, the cells' centres, and the weighted votes."""
        raw = self.outputs(pixels)
        centres = _cell_centres(raw).flatten(1, 2)[:, :, None] / self._size
        raw = raw.flatten(1, 2).unflatten(-1, (6, 3))
        weights = raw[..., :1].softmax(1)
        points = centres + raw[:, :, :5, 1:] * (CELL / self._size)
        votes = torch.cat([points, 20 * raw[:, :, 5:, 1:]], 2)
        return weights, centres, (weights * votes).sum(1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Points as fractions of the input, and yaw and pitch in degrees."""
        voted = self.votes(pixels)[2]
        return voted[:, :5], voted[:, 5]
