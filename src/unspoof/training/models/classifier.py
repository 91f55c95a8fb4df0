"""The classifier: a backbone, pooled at several depths, under linear heads."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspoof.training.config import TrainConfig
from unspoof.training.families import FAMILIES
from unspoof.training.models.backbones import (
    block_tokens,
    ends_in_a_map,
    face_backbone,
    is_plain_transformer,
    refusing,
)

SILENT_BIAS = 100.0  # For a head with nothing to learn, so that it never decides.
_FORMAT_1_BUFFERS = {"centre": "mean", "spread": "std"}


class Classifier(nn.Module):
    """Gives logits for a crop: that it is live, by each head, and last that it is a face at all.

    At each depth the embedding holds the patches' mean, their std, their mean over the
    face, and a ViT's class token. The face's box says which of several faces is meant.
    """

    mean: Tensor
    std: Tensor
    patch_size: int | None = None  # Set in a copy that takes crops of any size.

    def __init__(self, config: TrainConfig) -> None:
        super().__init__()
        self._frozen_statistics = config.frozen_statistics
        channels = 3 + len(config.planes)
        self.normalise, self.backbone = face_backbone(config, len(config.planes))
        example = torch.zeros(1, config.size, config.size, channels), torch.ones(1, 4)
        self._taps: list[int] = []
        self.eval()
        with refusing(f"backbone {config.backbone} is not supported at size {config.size}"):
            _add_channels(self.backbone, channels)
            if is_plain_transformer(self.backbone):
                depth, taps = len(self.backbone.blocks), config.taps
                self._taps = sorted({depth * (tap + 1) // taps for tap in range(taps)} - {0})
                self._first_token = self.backbone.num_prefix_tokens > 0 or not config.as_pretrained
            else:
                self.backbone.to(memory_format=torch.channels_last)
                self._ends_in_a_map = ends_in_a_map(self.backbone, self.normalise(example[0]))
            width = self._freeze_unused(example)
        self.train()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Linear(width, (len(FAMILIES) if config.families else 1) + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for old, new in _FORMAT_1_BUFFERS.items():
            if prefix + old in state:
                state[prefix + new] = state.pop(prefix + old)
        super()._load_from_state_dict(state, prefix, *rest)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if self._frozen_statistics and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def _freeze_unused(self, example: tuple[Tensor, Tensor]) -> int:
        """Leave out the closing layers, whose gradients DDP would wait for. Gives the width."""
        (pooled := self.pool(*example)[0]).sum().backward()
        for parameter in self.backbone.parameters():
            parameter.requires_grad_(parameter.grad is not None)
        self.zero_grad()
        return pooled.shape[1]

    def _depths(self, pixels: Tensor) -> list[tuple[Tensor, list[Tensor]]]:
        """For each depth: patches of shape (batch, patches, width), and any class token."""
        net, images = self.backbone, self.normalise(pixels)
        if not self._taps:
            if self._ends_in_a_map:
                features = net.forward_features(images)
            else:
                (features,) = net.forward_intermediates(images, indices=1, intermediates_only=True)
            return [(features.flatten(2).transpose(1, 2).float(), [])]
        depths = []
        for tokens in block_tokens(net, images, self._taps):
            normed = functional.layer_norm(tokens.float(), tokens.shape[-1:])
            depths.append((normed[:, net.num_prefix_tokens :], [normed[:, 0]] * self._first_token))
        return depths

    def pool(
        self, pixels: Tensor, face: Tensor, heads: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Pooled features and, given rows of weights, each patch's part in each product."""
        depths = self._depths(pixels)
        count = depths[0][0].shape[1]
        side = pixels.shape[1] // self.patch_size if self.patch_size else round(count**0.5)
        focus = _face_weights(face, side)
        parts: list[Tensor] = []
        evidence = torch.zeros_like(focus)
        for patches, tokens in depths:
            mean = patches.mean(1)
            squares = (patches - mean[:, None]).square()
            patch_std = (squares.mean(1) + 1e-6).sqrt()
            if heads is not None:
                width = patches.shape[2]
                own = heads.T[len(parts) * width :][: 3 * width].reshape(3, width, -1)
                by_std = (squares / patch_std[:, None]) @ own[1]
                evidence = evidence + (patches @ own[0] + by_std) / count
                usual = self.mean[(len(parts) + 2) * width :][:width]
                evidence = evidence + (patches - usual) @ own[2] * focus
            parts += [mean, patch_std, (patches * focus).sum(1), *tokens]
        return torch.cat(parts, 1), evidence.transpose(1, 2).unflatten(2, (side, side))

    @property
    def depths(self) -> int:
        """How many equal parts the embedding has."""
        return len(self._taps) or 1

    def embed(self, pixels: Tensor, face: Tensor) -> Tensor:
        return (self.pool(pixels, face)[0] - self.mean) / self.std

    def forward(self, pixels: Tensor, face: Tensor) -> Tensor:
        embedding = self.dropout(self.embed(pixels, face))
        with torch.autocast(pixels.device.type, enabled=False):
            logits: Tensor = self.head(embedding)
        return logits


class Exported(nn.Module):
    """The graph's interface. The heads are an input, so the heat map follows adapted ones."""

    def __init__(self, network: Classifier) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, face: Tensor, heads: Tensor) -> tuple[Tensor, Tensor]:
        network = self.network
        pooled, evidence = network.pool(pixels, face, heads / network.std)
        embedding = (pooled - network.mean) / network.std
        # What no patch accounts for, such as the class token, is shared out evenly.
        rest = embedding @ heads.T - evidence.sum((2, 3))
        return embedding, evidence + rest[..., None, None] / (evidence.shape[2] * evidence.shape[3])


def _face_weights(face: Tensor, side: int) -> Tensor:
    """A bell over the face that sums to one, of shape (batch, patches, 1)."""
    cells = (torch.arange(side, device=face.device) + 0.5) / side
    sizes = face[:, 2:, None].clamp(min=0.02)
    across, down = ((cells - face[:, :2, None] - sizes / 2) / sizes).square().unbind(1)
    return (-4 * (down[:, :, None] + across[:, None])).flatten(1).softmax(1)[..., None]


def _add_channels(backbone: nn.Module, channels: int) -> None:
    """Give the first layer inputs for depth or infrared, each starting as a grey image would."""
    if channels > 3:
        stem, *_ = (m for m in backbone.modules() if isinstance(m, nn.Conv2d))
        grey = stem.weight.detach().mean(1, keepdim=True).expand(-1, channels - 3, -1, -1)
        stem.weight = nn.Parameter(torch.cat([stem.weight.detach(), grey], 1))
        stem.in_channels = channels
