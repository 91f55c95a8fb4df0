"""Loading timm backbones, feeding them bytes, and reading their features."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers.mlp import Mlp
from timm.models.vision_transformer import Attention, Block
from torch import Tensor, nn

from unspoof.errors import UnspoofError
from unspoof.file_names import WEIGHTS_FILE
from unspoof.training.config import FaceConfig


def weights_file(weights: str) -> Path:
    return Path(weights) / WEIGHTS_FILE if Path(weights).is_dir() else Path(weights)


def load_backbone(name: str, weights: str, **options: Any) -> Any:
    """A timm model with the hub's weights, a local copy of them, or random ones."""
    if weights not in ("hub", "random"):
        file = weights_file(weights)
        if not file.is_file():
            raise UnspoofError(f"weights: {file} does not exist")
        options["pretrained_cfg_overlay"] = {"file": str(file)}
    with refusing(f"cannot load backbone {name}"):
        return timm.create_model(name, pretrained=weights != "random", **options)


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """timm's families each fail in their own way on what they do not support."""
    try:
        yield
    except (RuntimeError, OSError, TypeError, ValueError, AssertionError, AttributeError) as error:
        raise UnspoofError(f"{what}: {(str(error) or repr(error)).splitlines()[0]}") from error


def face_backbone(config: FaceConfig, planes: int = 0, **options: Any) -> tuple["Normalise", Any]:
    """A run's backbone without its classifier, and what turns bytes into its input."""
    with refusing(f"cannot load backbone {config.backbone}"):
        cfg = timm.get_pretrained_cfg(config.backbone)
    if cfg and cfg.fixed_input_size:
        options["img_size"] = config.size
    options |= {"num_classes": 0, "drop_path_rate": config.drop_path or None}
    backbone = load_backbone(config.backbone, config.weights, **options)
    if config.as_pretrained:
        return Normalise(planes, *map(backbone.pretrained_cfg.get, ("mean", "std"))), backbone
    if hasattr(backbone, "norm_pre") and is_plain_transformer(backbone):
        backbone.norm_pre.register_forward_hook(lambda _, inputs, __: inputs[0])
    return Normalise(planes), backbone


def is_plain_transformer(backbone: Any) -> bool:
    """One stack of blocks over one grid of patches, as ViT, DeiT, BEiT and EVA are."""
    method = getattr(backbone, "forward_intermediates", None)
    return method is not None and "return_prefix_tokens" in inspect.signature(method).parameters


def has_standard_blocks(backbone: Any) -> bool:
    """Whether its blocks are what 8-bit export replaces: ViT's own, with biases and no extras."""
    return is_plain_transformer(backbone) and all(
        (type(block), type(block.attn), type(block.mlp)) == (Block, Attention, Mlp)
        and len(list(block.attn.parameters())) == len(list(block.mlp.parameters())) == 4
        for block in backbone.blocks
    )


def block_tokens(backbone: Any, images: Tensor, blocks: Sequence[int]) -> list[Tensor]:
    """A plain transformer's tokens after these blocks, counted from 1. The patches come last."""
    found = backbone.forward_intermediates(
        images,
        indices=[number - 1 for number in blocks],
        return_prefix_tokens=True,
        output_fmt="NLC",
        intermediates_only=True,
    )
    return [torch.cat(own[::-1], 1) if isinstance(own, tuple) else own for own in found]


def ends_in_a_map(backbone: Any, images: Tensor) -> bool:
    """Whether its final features have the shape (batch, channels, height, width)."""
    features = backbone.forward_features(images)
    channels_first = getattr(backbone, "output_fmt", "NCHW") == "NCHW"
    return channels_first and isinstance(features, Tensor) and features.ndim == 4


class Normalise(nn.Module):
    """Bytes of shape (batch, height, width, channels) to normalised floats."""

    gain: Tensor
    offset: Tensor

    def __init__(
        self,
        planes: int = 0,
        mean: Sequence[float] = IMAGENET_DEFAULT_MEAN,
        std: Sequence[float] = IMAGENET_DEFAULT_STD,
    ) -> None:
        super().__init__()
        means = torch.tensor([*mean] + [0.5] * planes)[:, None, None]
        stds = torch.tensor([*std] + [0.25] * planes)[:, None, None]
        self.register_buffer("gain", 1 / (255 * stds), persistent=False)
        self.register_buffer("offset", -means / stds, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.permute(0, 3, 1, 2).float() * self.gain + self.offset
