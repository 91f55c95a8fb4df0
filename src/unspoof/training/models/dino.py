"""A backbone under DINO's projection head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspoof.errors import UnspoofError
from unspoof.training.config import PretrainConfig
from unspoof.training.models.backbones import face_backbone, is_plain_transformer

_BOTTLENECK = 256


class DinoNetwork(nn.Module):
    """A backbone under a projection head. Its outputs are cosines to learned prototypes."""

    def __init__(self, config: PretrainConfig) -> None:
        super().__init__()
        try:
            self.normalise, self.backbone = face_backbone(config, dynamic_img_size=True)
        except UnspoofError as error:
            raise UnspoofError(f"{error}. Pre-training takes a ViT, DeiT or EVA") from None
        if not is_plain_transformer(self.backbone):
            raise UnspoofError(f"pre-training takes a ViT, DeiT or EVA, not {config.backbone}")
        width = config.head_width
        layers = [(self.backbone.num_features, width), (width, width), (width, _BOTTLENECK)]
        first, second, third = linears = [nn.Linear(*sizes) for sizes in layers]
        for linear in linears:
            nn.init.trunc_normal_(linear.weight, std=0.02)
            nn.init.zeros_(linear.bias)
        self.projection = nn.Sequential(first, nn.GELU(), second, nn.GELU(), third)
        self.prototypes = nn.Parameter(0.02 * torch.randn(config.prototypes, _BOTTLENECK))

    def forward(self, *groups: Tensor) -> tuple[Tensor, Tensor]:
        """Groups of views, each (batch, views, size, size, 3), to (views, batch, ...) outputs."""
        pixels = (group.transpose(0, 1).flatten(0, 1) for group in groups)
        features = torch.cat([self.backbone(self.normalise(views)) for views in pixels])
        features = features.unflatten(0, (-1, len(groups[0])))
        directions = functional.normalize(self.projection(features), dim=-1)
        logits = functional.linear(directions, functional.normalize(self.prototypes, dim=-1))
        return logits.float(), features.float()
