"""Refitting a model's heads to one camera, while changing them as little as possible elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from unspoof.calibration.logistic import Doubles, fit_logistic
from unspoof.calibration.photos import Photo
from unspoof.calibration.statistics import Statistics
from unspoof.data.splits import evenly_spaced
from unspoof.inference.spec import Head, ModelSpec
from unspoof.inference.verdicts import Prediction

_MAX_FITTED = 300  # Of each label.
_PENALTY = 0.02


def fit_heads(photos: Sequence[Photo], base: ModelSpec, statistics: Statistics) -> ModelSpec:
    """Move the photos to their side of the live threshold.

    Every head answers for the live photos, and for the real attacks that it scores lowest. It pays
    for the mean square change of its logit, on the model's training data and on the drawn attacks.
    """
    real = [photo for photo in photos if not photo.origin]
    photos = [
        *(
            p
            for live in (True, False)
            for p in evenly_spaced([p for p in real if p.live == live], _MAX_FITTED)
        ),
        *(photo for photo in photos if photo.origin),
    ]
    faces, live = embeddings(photos), np.array([photo.live for photo in photos])
    drawn = np.array([photo.origin is not None for photo in photos])
    weights, biases = _as_arrays(base.heads)
    calibration, threshold = base.calibration, min(max(base.thresholds.live, 1e-6), 1 - 1e-6)
    margins = calibration.scale * (faces @ weights.T + biases - calibration.logit(threshold))
    changes, basis = _whitened(faces, drawn, statistics)
    shares = 0.5 / np.where(live, live.sum(), max((~live & ~drawn).sum(), 1))
    heads = []
    for index, head in enumerate(base.heads):
        rows = live | (~drawn & (margins.argmin(1) == index))
        solution = fit_logistic(
            changes[rows], live[rows] * 1.0, shares[rows], _PENALTY, margins[rows, index]
        )
        moved = weights[index] + solution @ basis / calibration.scale
        heads.append(structs.replace(head, weights=tuple(moved.round(9).tolist())))
    return structs.replace(base, heads=tuple(heads))


def _whitened(
    faces: Doubles, held: NDArray[np.bool_], statistics: Statistics
) -> tuple[Doubles, Doubles]:
    """Directions of unit cost: how each changes each face's logit, and its weights.

    The best change lies in the span of the faces, so the problem is only as large as they are.
    """
    span = statistics.solve(faces)
    values, vectors = np.linalg.eigh(span @ faces.T)
    kept = values > 1e-9 * values.max()
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    changes, basis = vectors * roots, (vectors / roots).T @ span
    cost = np.eye(len(roots)) + changes[held].T @ changes[held] / max(held.sum(), 1)
    unit = np.linalg.inv(np.linalg.cholesky(cost))
    return changes @ unit.T, unit @ basis


def embeddings(photos: Sequence[Photo]) -> Doubles:
    return np.array([photo.subject.embedding for photo in photos if photo.subject], np.float64)


def rescored(photos: Sequence[Photo], spec: ModelSpec) -> list[Photo]:
    """The photos as a model with the same network and other heads would see them."""
    weights, biases = _as_arrays(spec.heads)

    def again(face: Prediction) -> Prediction:
        if not math.isfinite(face.logit):
            return face
        return replace(face, logit=float((weights @ face.embedding + biases).min()))

    return [replace(photo, faces=[again(face) for face in photo.faces]) for photo in photos]


def _as_arrays(heads: Sequence[Head]) -> tuple[Doubles, Doubles]:
    return np.array([head.weights for head in heads]), np.array([head.bias for head in heads])
