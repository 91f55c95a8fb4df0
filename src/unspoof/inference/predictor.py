"""Running the finder and the classifier over a frame, short of a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.errors import UnspoofError
from unspoof.file_names import FINDER_FILE, GRAPH_FILE
from unspoof.geometry import Box, context_region
from unspoof.inference.crop import View, crop_face
from unspoof.inference.finder import FaceFinder
from unspoof.inference.quality import measure_quality
from unspoof.inference.results import Face, HeatMap, Result, combine
from unspoof.inference.runtime import Device, open_session
from unspoof.inference.spec import SHIPPED, ModelSpec
from unspoof.media.images import Frame

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Prediction:
    """One face as the networks saw it. Boxes are in the original photo's pixels."""

    box: Box
    logit: float
    problem: str | None
    embedding: Floats
    heat_map: HeatMap | None

    def without_features(self) -> "Prediction":
        """A light copy, for keeping many."""
        return replace(self, embedding=np.empty(0, np.float32), heat_map=None)


class Predictor:
    """A model folder's graphs. Safe to share between threads."""

    def __init__(
        self, folder: Path, spec: ModelSpec, threads: int | None = None, device: Device = "cpu"
    ) -> None:
        self._spec = spec
        own_finder = folder / FINDER_FILE
        finder = own_finder if own_finder.exists() else SHIPPED / FINDER_FILE
        self._finder = FaceFinder(finder, spec.crop.thorough_finder, threads, device)
        self._session = open_session(folder / GRAPH_FILE, threads, device)
        self._weights = np.array(spec.head.weights, np.float32)
        self._face_weights = np.array(spec.face_head.weights if spec.face_head else (), np.float32)
        shapes = {item.name: item.shape for item in self._session.get_inputs()}
        pixels = [1, spec.crop.size, spec.crop.size, 3 + len(spec.crop.planes)]
        if shapes != {"pixels": pixels, "face": [1, 4], "head": [len(self._weights)]}:
            raise UnspoofError(f"the graph and the description in {folder} do not belong together")

    def read(
        self, frame: Frame, box: Box | None = None, planes: Sequence[Image.Image] = ()
    ) -> list[Prediction]:
        """Every face, largest first, or only the one at `box`."""
        crop, gates = self._spec.crop, self._spec.gates
        trusted = box is not None and gates is None
        predictions = []
        for face in self._locate(frame, box):
            view = crop_face(frame.image, face, crop.scale, crop.size, planes)
            embedding, evidence = self.embed(view)
            if not trusted and self._is_no_face(embedding):
                continue
            problem = measure_quality(frame, face, view).problem(gates) if gates else None
            region = context_region(face, frame.image.size, crop.scale).scaled(1 / frame.scale)
            shown = box or face.scaled(1 / frame.scale).rounded()
            logit = self.logit(embedding)
            predictions.append(
                Prediction(shown, logit, problem, embedding, HeatMap(region, evidence))
            )
        return predictions

    def embed(self, view: View) -> tuple[Floats, Floats]:
        """A crop's embedding, and each patch's evidence."""
        return self.run(view.pixels(), np.array(view.face, np.float32))

    def run(self, pixels: NDArray[np.uint8], face: Floats) -> tuple[Floats, Floats]:
        inputs = {"pixels": pixels[None], "face": face[None], "head": self._weights}
        embedding, evidence = self._session.run(["embedding", "evidence"], inputs)
        return embedding[0], evidence[0]

    def logit(self, embedding: Floats) -> float:
        return float(embedding @ self._weights) + self._spec.head.bias

    def _locate(self, frame: Frame, box: Box | None) -> list[Box]:
        if box is None:
            found = self._finder.find(frame.image)
            return found or [Box(0, 0, *frame.image.size)] * self._spec.crop.precropped
        face = box.scaled(frame.scale)
        if self._spec.gates is None:
            return [face] if face.clipped(frame.image.size).area else []
        # The crop follows our own box, so that callers' detectors all give the same answer.
        own = self._finder.confirm(frame.image, face)
        return [own] if own else []

    def _is_no_face(self, embedding: Floats) -> bool:
        head = self._spec.face_head
        return head is not None and float(embedding @ self._face_weights) + head.bias < 0


def judge(reading: Prediction, spec: ModelSpec) -> Face:
    if not math.isfinite(reading.logit):
        return Face("undecided", None, "no_score", box=reading.box)
    score = spec.calibration.probability(reading.logit)
    reason = reading.problem
    if reason is None and spec.thresholds.attack <= score < spec.thresholds.live:
        reason = "uncertain"
    if reason:
        return Face("undecided", score, reason, box=reading.box, heat_map=reading.heat_map)
    if score >= spec.thresholds.live:
        return Face("live", score, box=reading.box, heat_map=reading.heat_map)
    return Face("attack", score, box=reading.box, heat_map=reading.heat_map)


def judge_all(predictions: Sequence[Prediction], spec: ModelSpec) -> Result:
    return combine(tuple(judge(reading, spec) for reading in predictions))
