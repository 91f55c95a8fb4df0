"""A glance at a small crop, and the full look only where the glance is in doubt."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from msgspec import structs

from unspoof.errors import UnspoofError
from unspoof.inference.classifier import ClassifierGraph, Look
from unspoof.inference.crop import View
from unspoof.inference.runtime import Device
from unspoof.inference.spec import Crop, Estimate, Glance, Head, ModelSpec


class Cascade(ClassifierGraph):
    """Only `look` takes the glance. The other methods are the full model's."""

    def __init__(self, folder: Path, spec: ModelSpec, threads: int, device: Device) -> None:
        assert spec.glance
        self._small = ClassifierGraph(folder, _as_model(spec.glance, spec), threads, device)
        super().__init__(folder, spec, threads, device, twin=self._small)
        self._estimates = spec.glance.estimates
        self._centre = np.array(spec.glance.centre, np.float32)
        if len(self._centre) != len(spec.heads[0].weights):
            raise UnspoofError(f"the glance and the heads in {folder} do not belong together")
        self.first_crop = self._small.first_crop

    def look(self, cut: Callable[[Crop], View], enough: float = math.inf) -> Look:
        """The embedding is always the glance's, so that any two frames compare."""
        first = self._small.look(cut)
        plain = is_plain(first.logits.tolist(), first.face_logit, self._estimates)
        believed = first.logits.min() >= enough and first.face_logit > 0
        last = first if plain or believed else super().look(cut)
        return last._replace(embedding=first.embedding - self._centre)


def open_classifier(folder: Path, spec: ModelSpec, threads: int, device: Device) -> ClassifierGraph:
    return (Cascade if spec.glance else ClassifierGraph)(folder, spec, threads, device)


def is_plain(logits: Sequence[float], face_logit: float, estimates: Sequence[Estimate]) -> bool:
    """Whether it is surely no face, surely an attack by one head, or surely live by all."""
    for face in estimates[len(logits) :]:
        if not face_logit > face.high:
            return face_logit < face.low
    pairs = list(zip(logits, estimates, strict=False))
    return any(own < e.low for own, e in pairs) or all(own > e.high for own, e in pairs)


def _as_model(glance: Glance, spec: ModelSpec) -> ModelSpec:
    heads = [Head(estimate.weights, estimate.bias) for estimate in glance.estimates]
    return structs.replace(
        spec,
        crop=structs.replace(spec.crop, size=glance.size),
        heads=tuple(heads[: len(spec.heads)]),
        face_head=heads[-1] if spec.face_head else None,
        glance=None,
    )
