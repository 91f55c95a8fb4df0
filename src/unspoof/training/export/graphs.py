"""PyTorch modules as ONNX files."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from unspoof.files import atomic

_MIN_HALVED = 4096


def write_graph(
    module: nn.Module,
    example: dict[str, Tensor],
    outputs: list[str],
    file: Path,
    dynamic_shapes: Any = None,
    half: bool = False,
    axes: Mapping[str, Sequence[int | str]] | None = None,
) -> None:
    """`axes` gives inputs' shapes with names for the free axes, by which a runtime can fix them."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.cpu().eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=outputs,
            dynamic_shapes=dynamic_shapes,
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    if axes:
        _name_axes(program.model.graph, axes)
    if half:
        _store_as_half(program.model.graph)
    # Stack traces in the metadata would carry the trainer's paths into the model.
    ClearMetadataAndDocStringPass()(program.model)
    with atomic(file) as scratch:
        program.save(scratch, external_data=False)


def _name_axes(graph: ir.Graph, axes: Mapping[str, Sequence[int | str]]) -> None:
    for value in graph.inputs:
        if named := axes.get(value.name or ""):
            value.shape = ir.Shape(named)
    for node in graph:  # The runtime works these out again, from the axes that it fixes.
        for value in node.outputs:
            value.shape = value.shape and ir.Shape([None] * value.shape.rank())


def _store_as_half(graph: ir.Graph) -> None:
    """Keep large weights in 16 bits. The runtime widens them once, as it loads the graph."""
    for name, value in list(graph.initializers.items()):
        tensor = value.const_value
        if tensor is not None and tensor.dtype == ir.DataType.FLOAT and tensor.size >= _MIN_HALVED:
            halved = ir.tensor(tensor.numpy().astype(np.float16), name=f"{name}.half")
            stored = ir.val(halved.name, halved.dtype, value.shape, const_value=halved)
            graph.register_initializer(stored)
            widen = ir.node("Cast", [stored], {"to": ir.DataType.FLOAT})
            graph.insert_before(graph[0], widen)
            ir.convenience.replace_all_uses_with(value, widen.outputs[0])
            del graph.initializers[name]
