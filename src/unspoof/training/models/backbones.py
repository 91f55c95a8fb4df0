"""Loading timm backbones, and feeding them bytes."""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from unspoof.errors import UnspoofError
from unspoof.file_names import WEIGHTS_FILE


def weights_file(weights: str) -> Path:
    return Path(weights) / WEIGHTS_FILE if Path(weights).is_dir() else Path(weights)


def load_backbone(name: str, weights: str, **options: Any) -> Any:
    """A timm model with the hub's weights, a local copy of them, or random ones."""
    if weights not in ("hub", "random"):
        file = weights_file(weights)
        if not file.is_file():
            raise UnspoofError(f"weights: {file} does not exist")
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    try:
        return timm.create_model(name, pretrained=weights != "random", **options)
    except (RuntimeError, OSError) as error:
        raise UnspoofError(f"cannot load backbone {name}: {str(error).splitlines()[0]}") from error


class Normalise(nn.Module):
    """Bytes of shape (batch, height, width, channels) to ImageNet-normalised floats."""

    gain: Tensor
    offset: Tensor

    def __init__(self, planes: int = 0) -> None:
        super().__init__()
        mean = torch.tensor([0.485, 0.456, 0.406] + [0.5] * planes)[:, None, None]
        std = torch.tensor([0.229, 0.224, 0.225] + [0.25] * planes)[:, None, None]
        self.register_buffer("gain", 1 / (255 * std), persistent=False)
        self.register_buffer("offset", -mean / std, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.permute(0, 3, 1, 2).float() * self.gain + self.offset
