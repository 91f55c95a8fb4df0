"""Exponential moving averages of a network."""

import torch
from torch import nn


@torch.no_grad()
def update_ema(average: nn.Module, current: nn.Module, momentum: float) -> None:
    """One step of an exponential moving average of weights and batch statistics."""
    pairs = zip(average.state_dict().values(), current.state_dict().values(), strict=True)
    for old, new in pairs:
        if old.is_floating_point():
            old.lerp_(new, 1 - momentum)
