"""Teaching a glance: a ridge regression from a small crop's features to the model's own logits."""

import shutil
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from PIL import Image
from torch import Tensor

from unspoof.file_names import GLANCE_FOLDER
from unspoof.inference.classifier import ClassifierGraph, Floats
from unspoof.inference.predictor import Predictor
from unspoof.inference.spec import Estimate, Glance, ModelSpec
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Draw, Draws
from unspoof.training.methods.features import MAX_VIEWS, graph_pool, pooled_views, std_and_mean

_PENALTY = 0.3  # More would pull unfamiliar attacks toward the mean, which is on the live side.
_HELD_OUT = 8  # One view in so many measures the error.


def fit_glance(
    predictor: Predictor, spec: ModelSpec, draw: Draw, rows: int, config: TrainConfig, folder: Path
) -> Glance:
    """A glance for `spec`, whose graph and heads `predictor` runs."""
    assert config.glance
    size = config.glance
    small = ClassifierGraph(
        folder, structs.replace(spec, crop=structs.replace(spec.crop, size=size)), 1, "cpu"
    )

    def both(large: ClassifierGraph, pixels: np.typing.NDArray[np.uint8], face: Floats) -> Floats:
        shrunk = Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC)
        return np.concatenate([small.run(np.asarray(shrunk), face)[0], large.run(pixels, face)[0]])

    images, cache = min(config.glance_images, MAX_VIEWS * rows), folder / GLANCE_FOLDER
    draws, pool = Draws(draw, config.seed + 2**34), graph_pool(predictor, both)
    views = pooled_views(pool, draws, images, config, cache, "teaching the glance")
    glanced, full = views["pooled"].chunk(2, 1)
    glance = _regressed(glanced, full, spec, size, config.glance_margin)
    shutil.rmtree(cache)
    return glance


def _regressed(small: Tensor, large: Tensor, spec: ModelSpec, size: int, margin: float) -> Glance:
    heads = [head for head in (*spec.heads, spec.face_head) if head]
    logits = large @ torch.tensor([h.weights for h in heads]).T + torch.tensor(
        [h.bias for h in heads]
    )
    held = torch.arange(len(small)) % _HELD_OUT == 0
    weights, biases = _ridge(small[~held], logits[~held])
    errors = (small[held] @ weights + biases - logits[held]).square().mean(0).sqrt()
    limits = spec.thresholds.attack, spec.thresholds.live
    doubtful = [tuple(map(spec.calibration.logit, limits))] * len(spec.heads) + [(0, 0)]
    estimates = tuple(
        Estimate(_rounded(own, 5), bias, low - room, high + room)
        for own, bias, room, (low, high) in zip(
            weights.T, biases.tolist(), (margin * errors).tolist(), doubtful, strict=False
        )
    )
    return Glance(size, estimates, _rounded(small.mean(0), 2))


def _ridge(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    std, mean = std_and_mean(features)
    scaled = (features - mean) / std
    moments = scaled.T @ scaled / len(scaled) + _PENALTY * torch.eye(len(std))
    weights = torch.linalg.solve(moments, scaled.T @ targets / len(scaled)) / std[:, None]
    return weights, targets.mean(0) - mean @ weights


def _rounded(values: Tensor, digits: int) -> tuple[float, ...]:
    return tuple(float(f"{value:.{digits}g}") for value in values.tolist())
