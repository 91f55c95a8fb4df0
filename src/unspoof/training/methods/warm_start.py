"""Continuing from a finished model: a shipped one, a run, or any model folder."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from unspoof import EXAMPLE
from unspoof.errors import UnspoofError
from unspoof.file_names import CHECKPOINT_FILE, CONFIG_FILE, GRAPH_FILE
from unspoof.geometry import Box
from unspoof.inference.classifier import ClassifierGraph
from unspoof.inference.crop import crop_face
from unspoof.inference.spec import ModelSpec, find_model, model_file
from unspoof.training.config import TrainConfig
from unspoof.training.export.graph_weights import GraphWeights
from unspoof.training.families import FAMILIES
from unspoof.training.models.backbones import is_plain_transformer, load_backbone, refusing
from unspoof.training.models.classifier import SILENT_BIAS, Classifier

_MAX_DIFFERENCE = 0.3  # Of the embedding's length. 8-bit arithmetic accounts for some.
_PARTS_A_TAP = 4

log = logging.getLogger(__name__)


def continued_settings(model: str, given: dict[str, Any]) -> dict[str, Any]:
    """The model's crop unless it is given, and always the model's own network."""
    spec = ModelSpec.read(find_model(model))
    if not (name := spec.training.get("backbone")):
        raise UnspoofError(f"{model} does not name its backbone, so training cannot continue it")
    crop = spec.crop
    defaults = {"size": crop.size, "crop_scale": crop.scale, "crop_aspect": crop.max_aspect}
    defaults |= {"working_side": crop.working_side, "thorough_finder": crop.thorough_finder}
    fixed = {"init": model, "backbone": name, "weights": "random", "planes": crop.planes}
    fixed |= {"families": len(spec.heads) > 1, "frozen_statistics": True}
    fixed["as_pretrained"] = spec.training.get("as_pretrained", False)
    with torch.device("meta"):
        backbone = load_backbone(name, "random")
    if is_plain_transformer(backbone):
        parts = _PARTS_A_TAP - (fixed["as_pretrained"] and not backbone.num_prefix_tokens)
        fixed["taps"] = len(spec.heads[0].weights) // (parts * backbone.embed_dim)
    return defaults | {"gates": not crop.precropped} | given | fixed


def continued_network(config: TrainConfig) -> Classifier:
    """The network of `config.init`, with its heads, at the run's input size."""
    assert config.init
    spec = ModelSpec.read(folder := find_model(config.init))
    source = _recovered(folder, spec, config.model_copy(update={"size": spec.crop.size}))
    _set_heads(source, spec, config)
    if config.size == spec.crop.size:
        return source.train()
    network = Classifier(config)
    with refusing(f"{config.init} continues only at its own size of {spec.crop.size}"):
        if hasattr(source.backbone, "set_input_size"):
            source.backbone.set_input_size(img_size=(config.size, config.size))
        network.load_state_dict(source.state_dict())
    return network


def _recovered(folder: Path, spec: ModelSpec, config: TrainConfig) -> Classifier:
    """The first of the possible weights that gives the graph's embedding of a photo."""
    with Image.open(EXAMPLE) as photo:
        planes = [photo.convert("F")] * len(config.planes)
        view = crop_face(photo, Box(170, 70, 100, 120), spec.crop, planes)
    wanted = torch.tensor(ClassifierGraph(folder, spec, 1, "cpu").embed(view)[0])
    inputs = torch.tensor(view.pixels())[None], torch.tensor([view.face], dtype=torch.float32)
    for origin, network in _candidates(folder, config, inputs):
        with torch.no_grad():
            difference = (network.embed(*inputs)[0] - wanted).norm() / wanted.norm()
        log.debug("the weights of %s differ by %.3f", origin, difference)
        if difference < _MAX_DIFFERENCE:
            log.info("continuing %s, with the weights of %s", config.init, origin)
            return network
    raise UnspoofError(
        f"the weights of {config.backbone} cannot be read back from the graph in {folder}: "
        f"give the run folder with its {CHECKPOINT_FILE}"
    )


def _candidates(
    folder: Path, config: TrainConfig, inputs: tuple[Tensor, Tensor]
) -> Iterator[tuple[str, Classifier]]:
    network = Classifier(config).eval()
    if (folder / CHECKPOINT_FILE).is_file():
        state = torch.load(folder / CHECKPOINT_FILE, "cpu", weights_only=True)["state_dict"]
        own = {k.removeprefix("averaged."): v for k, v in state.items() if ".head." not in k}
        network.load_state_dict(own, strict=False)
        yield "its checkpoint", network
    graph = GraphWeights(model_file(folder, GRAPH_FILE))
    scaling = {name: value for name, value in graph.named().items() if "." not in name}
    network.load_state_dict(scaling, strict=False)
    graph.copy_into(network, *inputs)
    yield "its graph", network
    # A backbone that was never tuned is still what its run began with.
    file = folder / CONFIG_FILE
    saved = json.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    torch.manual_seed(saved.get("seed", 0))
    network = Classifier(config.model_copy(update={"weights": saved.get("weights", "hub")}))
    network.load_state_dict(scaling, strict=False)
    yield "its frozen backbone", network.eval()


@torch.no_grad()
def _set_heads(network: Classifier, spec: ModelSpec, config: TrainConfig) -> None:
    """From the description, which `adapt` may have changed since the run."""
    heads = list(spec.heads)
    network.head.weight.zero_()
    network.head.bias.fill_(SILENT_BIAS)[-1] = 0
    rows = {network.head.out_features - 1: spec.face_head}
    for row, kind in enumerate(FAMILIES.values() if config.families else [heads[0].attack_type]):
        if head := next((head for head in heads if head.attack_type == kind), None):
            rows[row] = heads.pop(heads.index(head))
    if heads:
        raise UnspoofError(f"{config.init} has heads of no attack family, which cannot be trained")
    for row, head in rows.items():
        if head:
            network.head.weight[row], network.head.bias[row] = torch.tensor(head.weights), head.bias
