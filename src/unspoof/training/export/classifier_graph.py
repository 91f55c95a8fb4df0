"""The classifier as an ONNX file that takes a batch."""

from pathlib import Path
from typing import Any

import torch
from torch.export import Dim
from torch.utils.data import default_collate

from unspoof.training.datasets.draws import Draws
from unspoof.training.export.graphs import write_graph
from unspoof.training.export.quantize import quantized
from unspoof.training.models.classifier import Classifier, Exported


def write_classifier(
    network: Classifier, examples: Draws, count: int, weights: str, file: Path
) -> None:
    """`weights` is "8-bit", which is tuned to `count` examples, "16-bit" or "float"."""
    eight_bit = weights == "8-bit"
    batch = default_collate([examples[index] for index in range(max(count * eight_bit, 2))])
    if eight_bit:
        network = quantized(network, batch["pixels"], batch["face"])
    inputs = {"pixels": batch["pixels"][:2], "face": batch["face"][:2]}
    inputs["heads"] = torch.zeros_like(network.head.weight[:-1])
    crops, (_, size, _, channels) = Dim("batch"), batch["pixels"].shape
    free: dict[str, dict[int, Any]] = {"pixels": {0: crops}, "face": {0: crops}, "heads": {}}
    if network.patch_size:
        side, size = network.patch_size * Dim("patches", min=2, max=128), "size"
        free["pixels"] |= {1: side, 2: side}
    axes = {"pixels": ["batch", size, size, channels], "face": ["batch", 4]}
    outputs = ["embedding", "evidence"]
    write_graph(Exported(network), inputs, outputs, file, free, weights == "16-bit", axes)
