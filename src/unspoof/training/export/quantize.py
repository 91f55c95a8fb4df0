"""A vision transformer in 8 bits, at twice the speed and a quarter of the size.

Plain dynamic quantisation breaks DINOv2, whose MLPs have a few huge activations. So each layer's
input is first smoothed channel by channel (SmoothQuant), and each weight's rounding error is
passed on to the weights not yet rounded (GPTQ). Weights keep to 7 bits, the range that ONNX
Runtime documents as safe from saturation on processors without VNNI.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from unspoof.training.export.resizable import make_resizable
from unspoof.training.models.classifier import Classifier

LARGEST_WEIGHT = 63
_SMOOTHING = 0.65
_DAMPING = 0.01
_BLOCK = 64


def _fused(name: str, inputs: list[Tensor | None], like: Tensor, width: int, **options: Any) -> Any:
    """One of ONNX Runtime's own operators. It computes only in the exported graph."""
    shape = (*like.shape[:-1], width)
    return torch.onnx.ops.symbolic(
        f"com.microsoft::{name}", inputs, options, dtype=like.dtype, shape=shape, version=1
    )


class InputRecord:
    """The largest value and the second moments of a layer's input channels."""

    def __init__(self, layer: nn.Linear) -> None:
        self.peaks = torch.full((layer.in_features,), 1e-5)
        self.moments = torch.zeros(layer.in_features, layer.in_features)
        layer.register_forward_pre_hook(self._add)

    def _add(self, _: nn.Module, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].flatten(0, -2)
        self.peaks = self.peaks.maximum(rows.abs().amax(0))
        self.moments.addmm_(rows.T, rows)


class QuantizedLinear(nn.Module):
    smooth: Tensor
    weight: Tensor
    step: Tensor
    bias: Tensor

    def __init__(self, layer: nn.Linear, record: InputRecord, gain: Tensor | float = 1.0) -> None:
        super().__init__()
        largest = layer.weight.abs().amax(0).clamp(min=1e-5)
        scale = record.peaks**_SMOOTHING / largest ** (1 - _SMOOTHING)
        weight, step = round_weights(layer.weight * scale, record.moments / scale / scale[:, None])
        self.register_buffer("smooth", 1 / scale)
        self.register_buffer("weight", weight)
        self.register_buffer("step", step * gain)
        self.register_buffer("bias", layer.bias * gain)

    def forward(self, tokens: Tensor) -> Any:
        inputs = [tokens * self.smooth, self.weight, self.step, None, self.bias]
        return _fused("DynamicQuantizeMatMul", inputs, tokens, len(self.step))


class FusedAttention(nn.Module):
    def __init__(self, qkv: nn.Module, proj: nn.Module, heads: int) -> None:
        super().__init__()
        self.qkv, self.proj, self._heads = qkv, proj, heads

    def forward(self, tokens: Tensor, **_: Any) -> Any:
        parts = list(self.qkv(tokens).chunk(3, -1))
        mixed = _fused("MultiHeadAttention", parts, tokens, tokens.shape[-1], num_heads=self._heads)
        return self.proj(mixed)


def round_weights(weight: Tensor, moments: Tensor) -> tuple[Tensor, Tensor]:
    """Whole numbers of shape (inputs, outputs), and the size of one step for each output."""
    step = weight.abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT
    damped = moments.double() + (_DAMPING * moments.diag().mean() + 1e-9) * torch.eye(len(moments))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(damped))
    spill = torch.linalg.cholesky(inverse, upper=True).float()
    rest = (weight / step[:, None]).T.contiguous()
    for start in range(0, len(rest), _BLOCK):
        end = min(start + _BLOCK, len(rest))
        errors = torch.zeros_like(rest[start:end])
        for row in range(start, end):
            whole = rest[row].round().clamp(-LARGEST_WEIGHT, LARGEST_WEIGHT)
            errors[row - start] = (rest[row] - whole) / spill[row, row]
            rest[row + 1 : end] -= spill[row, row + 1 : end, None] * errors[row - start]
            rest[row] = whole
        rest[end:] -= spill[start:end, end:].T @ errors
    return rest.to(torch.int8), step


@torch.no_grad()
def quantized(network: Classifier, pixels: Tensor, faces: Tensor) -> Classifier:
    """A copy for export, tuned to these training crops."""
    network = copy.deepcopy(network).eval()
    blocks = network.backbone.blocks
    records = {m: InputRecord(m) for m in blocks.modules() if isinstance(m, nn.Linear)}
    for batch in zip(pixels.split(8), faces.split(8), strict=True):
        network(*batch)

    def convert(layer: nn.Linear, layer_scale: nn.Module | None = None) -> QuantizedLinear:
        return QuantizedLinear(layer, records[layer], getattr(layer_scale, "gamma", 1.0))

    for block in blocks:
        attention, mlp = block.attn, block.mlp
        qkv, proj = convert(attention.qkv), convert(attention.proj, block.ls1)
        block.attn = FusedAttention(qkv, proj, attention.num_heads)
        mlp.fc1, mlp.fc2 = convert(mlp.fc1), convert(mlp.fc2, block.ls2)
        block.ls1 = block.ls2 = nn.Identity()
    make_resizable(network)
    return network
