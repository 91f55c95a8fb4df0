"""New heads on a finished model's graph, which stays as it is, at any size that it takes."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from unspoof.data.manifest import Sample
from unspoof.file_names import GRAPH_FILE
from unspoof.files import atomic
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import Head, model_file
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.classifier import ClassifierExamples
from unspoof.training.datasets.splits import Splits
from unspoof.training.families import FAMILIES
from unspoof.training.methods.linear_probe import probed


def probe_graph(
    config: TrainConfig, rows: Splits, faces: Sequence[Sample], folder: Path
) -> tuple[Tensor, Tensor, dict[str, object]]:
    """Copy the graph into `folder`. Gives the heads' weights and biases, and facts of the graph."""
    assert config.graph
    source, parent = open_model(config.graph)
    heads = len(FAMILIES) if config.families else 1
    blank = (Head((0.0,) * len(parent.heads[0].weights), 0),) * heads
    predictor = Predictor(source, structs.replace(parent, crop=config.crop, heads=blank), 1)

    def embed(pixels: Tensor, face: Tensor) -> Tensor:
        crops = zip(pixels.numpy(), face.numpy(), strict=True)
        found = predictor.map(lambda own, crop: own.classifier.run(*crop)[0], crops)
        return torch.from_numpy(np.stack(list(found)))

    examples, depths = (
        ClassifierExamples(config, rows.labelled, faces),
        parent.training.get("depths", 1),
    )
    fit = probed(embed, examples, len(rows.labelled), heads, depths, config, folder)
    with atomic(folder / GRAPH_FILE) as scratch:
        shutil.copyfile(model_file(source, GRAPH_FILE), scratch)
    # The graph standardises for its own model, so the rest goes into the heads.
    weight = fit["head.weight"] / fit["std"]
    facts = {
        key: value for key, value in parent.training.items() if key not in ("data", "agreement")
    }
    return weight, fit["head.bias"] - weight @ fit["mean"], facts
