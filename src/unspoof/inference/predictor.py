"""One frame's way through the finder, the crop, the gates and the classifier."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from msgspec import structs
from PIL import Image

from unspoof.errors import MediaError, UnspoofError
from unspoof.file_names import FINDER_FILE, LANDMARKS_FILE
from unspoof.geometry import Box, context_region
from unspoof.inference.alignment import FaceCrop
from unspoof.inference.classifier import ClassifierGraph
from unspoof.inference.crop import crop_face
from unspoof.inference.finder import FaceFinder
from unspoof.inference.framing import Framing
from unspoof.inference.landmarks import Landmarker
from unspoof.inference.quality import is_dark, measure_quality
from unspoof.inference.results import HeatMap, Result
from unspoof.inference.runtime import Device
from unspoof.inference.spec import ModelSpec, find_model, model_file
from unspoof.inference.targets import with_target
from unspoof.inference.verdicts import Prediction, judge_faces
from unspoof.media.images import Frame, Photo, load_photo, load_plane
from unspoof.parallel import default_threads, ordered_map, usable_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_FACES = 16


def open_model(
    model: str | os.PathLike[str],
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
    gates: bool = True,
) -> tuple[Path, ModelSpec]:
    """A model's folder, and its description with the caller's choices applied."""
    folder = find_model(model)
    spec = with_target(ModelSpec.read(folder), target_apcer, target_bpcer)
    return folder, spec if gates else structs.replace(spec, gates=None)


class Predictor:
    """A model folder's graphs. Safe to share between threads.

    One frame uses `threads` cores, and many frames run as many at once as fill the machine.
    Where `threads` is None, one frame uses up to four cores, and many frames use one each.
    """

    def __init__(
        self, folder: Path, spec: ModelSpec, threads: int | None = None, device: Device = "cpu"
    ) -> None:
        if device not in ("cpu", "cuda"):
            raise UnspoofError(f"device is 'cpu' or 'cuda', not {device!r}")
        if threads is not None and threads < 1:
            raise UnspoofError(f"threads is 1 or more, not {threads}")
        self.folder, self.spec, self._device = folder, spec, device
        self._threads = threads or (1 if device == "cuda" or default_threads() == 1 else None)
        self.finder = FaceFinder(model_file(folder, FINDER_FILE), spec.crop.thorough_finder, device)
        self.landmarker = Landmarker(model_file(folder, LANDMARKS_FILE), device)
        self.classifier = ClassifierGraph(folder, spec, self._threads or default_threads(), device)

    def map(
        self,
        work: Callable[[Self, Item], Outcome],
        items: Iterable[Item],
        max_workers: int | None = None,
    ) -> Iterator[Outcome]:
        """Apply `work` to each item in order, on all cores."""
        predictor = self if self._threads else self._single_threaded
        workers = max(usable_cores() // (self._threads or 1), 1)
        return ordered_map(
            lambda item: work(predictor, item), items, min(workers, max_workers or workers)
        )

    def load(self, photo: Photo, box: Box | None = None, *, bgr: bool = False) -> Frame:
        """Decode at the size that this model needs."""
        side = self.spec.crop.working_side
        frame = load_photo(photo, side, bgr=bgr)
        if box and frame.scale < 1:
            # A given face may be far smaller than those that the finder looks for.
            short_by = 0.1 * side / (max(box.w, box.h) * frame.scale)
            if short_by > 1:
                return load_photo(photo, math.ceil(min(frame.image.size) * short_by), bgr=bgr)
        return frame

    def load_planes(self, depth: Photo | None = None, ir: Photo | None = None) -> list[Image.Image]:
        given = {name: plane for name, plane in (("depth", depth), ("ir", ir)) if plane is not None}
        wanted = self.spec.crop.planes
        if set(given) != set(wanted):
            raise MediaError(
                f"this model takes {' and '.join(('colour', *wanted))}, "
                f"but was given {' and '.join(('colour', *given))}"
            )
        return [load_plane(given[name]) for name in wanted]

    def predict(
        self, frame: Frame, box: Box | None = None, planes: Sequence[Image.Image] = ()
    ) -> list[Prediction]:
        """Every face, largest first, or only the one at `box`."""
        framing, faces = self.locate(frame, box)
        if len(faces) > MAX_FACES:
            crowd = (framing.to_given(face).rounded() for face in faces[:MAX_FACES])
            none = np.empty(0, np.float32)
            return [Prediction(face, math.nan, "too_many_faces", none) for face in crowd]
        predictions = [self.classify(framing, face, planes) for face in faces]
        trusted = box is not None and self.spec.gates is None
        return [
            replace(face, box=box) if box else face
            for face in predictions
            if trusted or not self.classifier.is_no_face(face.embedding)
        ]

    def judge(self, frame: Frame, predictions: Sequence[Prediction]) -> Result:
        """The frame's verdict. Where it is too dark to find a face in, ask for light."""
        if not predictions and self.spec.gates and is_dark(frame.image, self.spec.gates):
            return Result("undecided", None, "too_dark")
        return judge_faces(predictions, self.spec)

    def locate(self, frame: Frame, box: Box | None = None) -> tuple[Framing, list[Box]]:
        """What to judge of a frame, and the faces in that."""
        crop, trusted = self.spec.crop, self.spec.gates is None
        # Planes must stay aligned, and cropped data is as its makers meant it.
        as_given = bool(crop.planes) or crop.precropped or (trusted and box is not None)
        framing = Framing.whole(frame) if as_given else Framing.without_bars(frame)
        image = framing.image
        if box is None:
            turns, faces = (
                (0, self.finder.find(image)) if as_given else self.finder.find_turned(image)
            )
            return framing.turned(turns), faces or [Box(0, 0, *image.size)] * crop.precropped
        face = framing.from_given(box)
        if trusted:
            return framing, [face] if face.clipped(image.size).area else []
        # The crop follows our own box, so that callers' detectors all give the same answer.
        turns, faces = self.finder.confirm(image, face)
        return (framing, []) if turns and as_given else (framing.turned(turns), faces)

    def classify(
        self, framing: Framing, face: Box, planes: Sequence[Image.Image] = ()
    ) -> Prediction:
        spec, image = self.spec, framing.image
        view = crop_face(image, face, spec.crop, planes)
        embedding, evidence = self.classifier.embed(view)
        logits = self.classifier.logits(embedding)
        head = int(logits.argmin())  # NaN counts as the lowest.
        logit = float(logits[head]) if np.isfinite(logits).all() else math.nan
        quality = measure_quality(framing, face, view)
        points, pose = self.landmarker.locate(image, face)
        region = context_region(face, image.size, spec.crop.scale, spec.crop.max_aspect)
        live = spec.calibration.probability(logit) >= spec.thresholds.live
        return Prediction(
            framing.to_given(face).rounded(),
            logit,
            quality.problem(spec.gates) if spec.gates else None,
            embedding,
            HeatMap(framing.to_given(region), np.rot90(evidence[head], -framing.turns)),
            spec.heads[head].attack_type,
            tuple(framing.point_to_given(x, y) for x, y in points.tolist()),
            framing.pose_to_given(pose),
            quality.sharpness,
            FaceCrop.of(image, face, points) if live else None,
        )

    @cached_property
    def _single_threaded(self) -> Self:
        return type(self)(self.folder, self.spec, 1, self._device)
