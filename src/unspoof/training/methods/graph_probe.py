"""New heads on a finished model's graph, which stays as it is, at any size that it takes."""

import shutil
from pathlib import Path

from msgspec import structs

from unspoof.errors import UnspoofError
from unspoof.file_names import GRAPH_FILE
from unspoof.files import atomic
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import ModelSpec, model_file
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Draw
from unspoof.training.datasets.splits import Splits
from unspoof.training.export.model_folder import draft_spec
from unspoof.training.families import FAMILIES
from unspoof.training.methods.features import graph_pool
from unspoof.training.methods.linear_probe import probed

_VIEW = ("size", "scale", "max_aspect", "planes")


def heads_on_graph(config: TrainConfig, rows: Splits, examples: Draw, folder: Path) -> ModelSpec:
    """Copy the graph into `folder`, and draft its model. With no views, its heads stay too."""
    assert config.graph
    source, parent = open_model(config.graph)
    if (heads := len(parent.heads)) != (len(FAMILIES) if config.families else 1):
        raise UnspoofError(f"the graph of {config.graph} needs families={str(heads > 1).lower()}")
    same_crop = all(getattr(parent.crop, key) == getattr(config.crop, key) for key in _VIEW)
    if not (config.probe_images or same_crop):
        raise UnspoofError(f"the heads of {config.graph} fit its own crop alone: set probe_images")
    facts = {k: v for k, v in parent.training.items() if k not in ("agreement", "glance_agreement")}
    draft = structs.replace(parent, crop=config.crop, training=facts, glance=None)
    predictor = Predictor(source, draft, 1)
    if config.probe_images:
        pool = graph_pool(predictor, lambda graph, pixels, face: graph.run(pixels, face)[0])
        depths = facts.get("depths", 1)
        fit = probed(pool, examples, len(rows.labelled), heads, depths, config, folder)
        # The graph standardises for its own model, so the rest goes into the heads.
        weight = fit["head.weight"] / fit["std"]
        draft = draft_spec(weight, fit["head.bias"] - weight @ fit["mean"], config, rows, facts)
    with atomic(folder / GRAPH_FILE) as scratch:
        shutil.copyfile(model_file(source, GRAPH_FILE), scratch)
    return draft
