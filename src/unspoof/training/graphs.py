"""PyTorch modules as ONNX files."""

import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from unspoof.files import atomic


def write_graph(
    module: nn.Module,
    example: dict[str, Tensor],
    outputs: list[str],
    file: Path,
    dynamic_shapes: Any = None,
) -> None:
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
    # Stack traces in the metadata would carry the trainer's paths into the model.
    ClearMetadataAndDocStringPass()(program.model)
    with atomic(file) as scratch:
        program.save(scratch, external_data=False)
