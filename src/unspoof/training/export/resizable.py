"""One vision transformer for crops of any size, so that a glance shares its weights."""

from pathlib import Path
from typing import Any

import onnx_ir as ir
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from unspoof.training.models.classifier import Classifier


class PatchesInPlace(nn.Module):
    """The patch embedding with the position embedding, which is resampled to fit."""

    positions: Tensor

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        patches = backbone.patch_embed
        self.proj, self.norm = patches.proj, patches.norm
        grid = backbone.pos_embed.detach().transpose(1, 2).unflatten(2, patches.grid_size)
        self.register_buffer("positions", grid.contiguous())

    def forward(self, images: Tensor) -> Tensor:
        patches = self.proj(images)
        positions = functional.interpolate(self.positions, patches.shape[2:], mode="bicubic")
        tokens, positions = (each.flatten(2).transpose(1, 2) for each in (patches, positions))
        return torch.add(self.norm(tokens), positions)


def make_resizable(network: Classifier) -> None:
    """Change a copy for export in place, if only its patches have positions, as DINOv2's do."""
    backbone = network.backbone
    if type(backbone) is VisionTransformer and backbone.no_embed_class:
        network.patch_size = backbone.patch_embed.patch_size[0]
        backbone.patch_embed, backbone.pos_embed = PatchesInPlace(backbone), None


def takes_any_size(graph: Path) -> bool:
    shape = ir.load(graph).graph.inputs[0].shape
    return shape is not None and shape.is_dynamic(1)
