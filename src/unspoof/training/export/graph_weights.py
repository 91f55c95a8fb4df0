"""Reading a network's weights back from its exported graph.

Export renames, transposes and fuses weights, but keeps the layers in the order in which they run.
What this gets wrong for an unusual backbone shows when the caller compares the two.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx_ir as ir
import torch
from torch import Tensor, nn

from unspoof.training.models.backbones import is_plain_transformer
from unspoof.training.models.classifier import Classifier

Layer = tuple[Tensor | None, ...]  # The weight, the bias, and any batch statistics.
_KINDS = (nn.Conv2d, nn.Linear, nn.LayerNorm, nn.BatchNorm2d)
_PARTS = ("weight", "bias", "running_mean", "running_var")


class GraphWeights:
    def __init__(self, file: Path) -> None:
        self._graph = ir.load(file).graph

    def named(self) -> dict[str, Tensor]:
        """The weights that kept their names."""
        values = self._graph.initializers.items()
        return {
            name.removeprefix("network.").removesuffix(".half"): tensor
            for name, value in values
            if (tensor := _constant(value)) is not None
        }

    @torch.no_grad()
    def copy_into(self, network: Classifier, pixels: Tensor, face: Tensor) -> None:
        """Fill the backbone. The inputs are any that the network takes."""
        named, stored = self.named(), defaultdict(list)
        for kind, layer in self._layers():
            stored[kind].append(layer)
        for name, parameter in network.backbone.named_parameters("backbone"):
            _copy(parameter, named.get(name))
            if name.endswith(".gamma") and any(key.endswith(".step") for key in named):
                parameter.fill_(1)  # 8-bit layers have their layer scale multiplied in.
        fused_bias = None
        for kind, module in _layers_in_order(network, pixels, face):
            if isinstance(module, nn.BatchNorm2d) and fused_bias is not None:
                ones = torch.ones_like(fused_bias)
                layer = ones, fused_bias, 0 * ones, ones - module.eps
            else:
                layer = stored[kind].pop(0) if stored[kind] else (None, None)
            for name, value in zip(_PARTS, layer, strict=False):
                _copy(getattr(module, name), value)
            fused_bias = layer[1] if kind is nn.Conv2d and module.bias is None else None
        if is_plain_transformer(network.backbone):
            self._copy_tokens(network.backbone)
        if (positions := named.get("backbone.patch_embed.positions")) is not None:
            _resample_into(network.backbone.pos_embed, positions)

    def _layers(self) -> Iterator[tuple[type, Layer]]:
        for node in self._graph:
            _, weight, third, *rest = (*map(_constant, node.inputs), None, None, None, None)
            if weight is None:
                continue
            if node.op_type == "DynamicQuantizeMatMul" and third is not None:
                smooth = _operand(node.inputs[0] and node.inputs[0].producer(), "Mul")
                yield nn.Linear, ((weight * third).T * (1 if smooth is None else smooth), rest[1])
            elif node.op_type == "MatMul" and weight.ndim == 2:
                yield nn.Linear, (weight.T, _operand(next(iter(node.successors()), None), "Add"))
            elif node.op_type == "Gemm":
                yield nn.Linear, (weight if node.attributes.get_int("transB") else weight.T, third)
            elif node.op_type == "BatchNormalization":
                yield nn.BatchNorm2d, (weight, third, *rest[:2])
            elif node.op_type == "Conv":
                yield nn.Conv2d, (weight, third)
            # The classifier's own, at each depth, have nothing to learn.
            elif node.op_type == "LayerNormalization" and (third is not None or any(weight != 1)):
                yield nn.LayerNorm, (weight, third)

    def _copy_tokens(self, backbone: Any) -> None:
        """The class token, registers and positions: the graph's first constants of their shapes."""
        constants = [
            constant
            for node in self._graph
            if node.op_type in ("Add", "Concat")
            for constant in map(_constant, node.inputs)
            if constant is not None
        ]
        for name in ("cls_token", "dist_token", "reg_token", "pos_embed"):
            if (parameter := getattr(backbone, name, None)) is not None:
                places = (n for n, own in enumerate(constants) if own.shape == parameter.shape)
                if (place := next(places, None)) is not None:
                    _copy(parameter, constants.pop(place))


def _constant(value: ir.Value | None) -> Tensor | None:
    """A stored tensor, also one kept in 16 bits."""
    if value is None:
        return None
    if (node := value.producer()) and node.op_type == "Cast":
        return _constant(node.inputs[0])
    stored = value.const_value
    return None if stored is None else torch.tensor(stored.numpy(), dtype=torch.float32)


def _resample_into(target: Tensor, grid: Tensor) -> None:
    """As a graph that takes any size does."""
    grid = nn.functional.interpolate(grid, round(target.shape[1] ** 0.5), mode="bicubic")
    target.copy_(grid.flatten(2).transpose(1, 2))


def _operand(node: ir.Node | None, operator: str) -> Tensor | None:
    constants = map(_constant, node.inputs if node and node.op_type == operator else ())
    return next((constant for constant in constants if constant is not None), None)


def _copy(target: Tensor | None, source: Tensor | None) -> None:
    if target is not None and source is not None and target.shape == source.shape:
        target.copy_(source)


def _layers_in_order(network: Classifier, pixels: Tensor, face: Tensor) -> list[tuple[type, Any]]:
    order: list[tuple[type, Any]] = []
    hooks = [
        module.register_forward_hook(lambda own, *_, kind=kind: order.append((kind, own)))
        for module in network.backbone.modules()
        for kind in _KINDS
        if isinstance(module, kind)
    ]
    network.pool(pixels, face)
    for hook in hooks:
        hook.remove()
    return order
