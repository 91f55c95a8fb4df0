"""One frame's way through the finder, the crop, the gates and the classifier."""

import copy
import math
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Literal, Self, TypeVar, get_args

import numpy as np
from msgspec import structs
from PIL import Image

from unspoof.errors import MediaError, UnspoofError
from unspoof.file_names import FINDER_FILE, LANDMARKS_FILE
from unspoof.geometry import Box, context_region
from unspoof.inference.alignment import FaceCrop
from unspoof.inference.cascade import open_classifier
from unspoof.inference.classifier import ClassifierGraph
from unspoof.inference.crop import crop_face
from unspoof.inference.finder import FaceFinder
from unspoof.inference.framing import Framing
from unspoof.inference.landmarks import Landmarker, Marks
from unspoof.inference.quality import is_dark, measure_quality
from unspoof.inference.results import HeatMap, Result
from unspoof.inference.runtime import Device
from unspoof.inference.spec import ModelSpec, find_model, model_digest, model_file
from unspoof.inference.targets import report_threshold, with_target, with_threshold
from unspoof.inference.verdicts import Prediction, judge_faces
from unspoof.media.images import Frame, Photo, load_photo, load_plane
from unspoof.media.sources import rereadable
from unspoof.parallel import default_threads, meanwhile, ordered_map, usable_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Faces = Literal["all", "largest"]

MAX_FACES = 16


def open_model(
    model: str | os.PathLike[str],
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
    gates: bool = True,
    threshold: float | None = None,
    glance: bool = True,
) -> tuple[Path, ModelSpec]:
    """A model's folder, and its description with the caller's choices applied."""
    folder = find_model(model)
    own = ModelSpec.read(folder)
    if threshold is None:
        spec = with_target(own, target_apcer, target_bpcer)
    elif target_apcer is None and target_bpcer is None:
        report_threshold(own, spec := with_threshold(own, threshold))
    else:
        raise UnspoofError("give a threshold or a target error rate, not both")
    spec = spec if glance else structs.replace(spec, glance=None)
    return folder, spec if gates else structs.replace(spec, gates=None)


def model_name(folder: Path, unwritten: ModelSpec | None = None) -> str:
    """What answers call a model, such as `default@1a2b3c4d`. Options do not change the hash."""
    return f"{folder.resolve().name}@{model_digest(folder, unwritten)[:8]}"


def side_for_box(side: int, box: Box, shorter: float) -> int:
    """The shorter side to decode at: a given face may be far smaller than the finder's least."""
    return max(math.ceil(0.1 * side * shorter / max(box.w, box.h)), side)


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
        self.folder, self.spec = folder, spec
        self.faces: Faces = "all"
        hasher = ThreadPoolExecutor(1)  # It hashes the files while the graphs load.
        self._name = hasher.submit(model_name, folder)
        hasher.shutdown(wait=False)
        self._threads = threads or (1 if device == "cuda" or default_threads() == 1 else None)

        def graphs(threads: int) -> tuple[FaceFinder, ClassifierGraph]:
            file, thorough = model_file(folder, FINDER_FILE), spec.crop.thorough_finder
            finder = FaceFinder(file, thorough, device, threads)
            return finder, open_classifier(folder, spec, threads, device)

        self.landmarker = Landmarker(model_file(folder, LANDMARKS_FILE), device)
        self.finder, self.classifier = graphs(self._threads or default_threads())
        self._one_thread_graphs = cache(partial(graphs, 1))

    @property
    def name(self) -> str:
        return self._name.result()

    def varied(self, faces: Faces | None = None, threshold: float | None = None) -> Self:
        """The same graphs under other choices, in microseconds. It logs no rates."""
        if faces is not None and faces not in get_args(Faces):
            raise UnspoofError(f"faces is 'all' or 'largest', not {reprlib.repr(faces)}")
        other = copy.copy(self)
        other.faces = faces or self.faces
        other.spec = self.spec if threshold is None else with_threshold(self.spec, threshold)
        return other

    def map(
        self,
        work: Callable[[Self, Item], Outcome],
        items: Iterable[Item],
        max_workers: int | None = None,
    ) -> Iterator[Outcome]:
        """Apply `work` to each item in order, on all cores."""
        predictor = copy.copy(self)
        if not self._threads:
            predictor.finder, predictor.classifier = self._one_thread_graphs()
            predictor._threads = 1
        workers = max(usable_cores() // (self._threads or 1), 1)
        return ordered_map(
            lambda item: work(predictor, item), items, min(workers, max_workers or workers)
        )

    def load(self, photo: Photo, box: Box | None = None, *, bgr: bool = False) -> Frame:
        """Decode at the size that this model needs."""
        return self.sized(partial(load_photo, rereadable(photo), bgr=bgr), box)

    def sized(self, decode: Callable[[int], Frame], box: Box | None = None) -> Frame:
        """What `decode` gives for the shorter side that this model needs."""
        side = self.spec.crop.working_side
        frame = decode(side)
        if box and frame.scale < 1:
            needed = side_for_box(side, box, min(frame.image.size) / frame.scale)
            if needed > min(frame.image.size):
                return decode(needed)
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
        """The faces to judge, largest first: all, the largest, or the one at `box`."""
        framing, faces = self.locate(frame, box)
        if len(faces) > MAX_FACES and self.faces == "all":
            crowd = (framing.to_given(face).rounded() for face in faces[:MAX_FACES])
            none = np.empty(0, np.float32)
            return [Prediction(face, math.nan, "too_many_faces", none) for face in crowd]
        predictions = (
            self.classify(framing, face, planes, keep=True) for face in faces[:MAX_FACES]
        )
        trusted = box is not None and self.spec.gates is None
        human = (
            replace(face, box=box) if box else face
            for face in predictions
            if trusted or face.is_face
        )
        return list(islice(human, 1 if self.faces == "largest" else None))

    def judge(self, frame: Frame, predictions: Sequence[Prediction]) -> Result:
        """The frame's verdict. Where it is too dark to find a face in, ask for light."""
        if not predictions and self.spec.gates and is_dark(frame.image, self.spec.gates):
            return Result("undecided", None, "too_dark")
        return judge_faces(predictions, self.spec)

    def locate(
        self, frame: Frame, box: Box | None = None, turns: int | None = None
    ) -> tuple[Framing, list[Box]]:
        """What to judge of a frame, and the faces in that. `turns` says which way is up."""
        crop, trusted = self.spec.crop, self.spec.gates is None
        # Planes must stay aligned, and cropped data is as its makers meant it.
        as_given = bool(crop.planes) or crop.precropped or (trusted and box is not None)
        framing = Framing.whole(frame) if as_given else Framing.without_bars(frame)
        image = framing.image
        if box is None:
            if as_given or turns is not None:
                framing = framing.turned(turns or 0)
                faces = self.finder.find(framing.image)
            else:
                turns, faces = self.finder.find_turned(image)
                framing = framing.turned(turns)
            return framing, faces or [Box(0, 0, *image.size)] * crop.precropped
        face = framing.from_given(box)
        if trusted:
            return framing, [face] if face.clipped(image.size).area else []
        # The crop follows our own box, so that callers' detectors all give the same answer.
        turns, faces = self.finder.confirm(image, face)
        return (framing, []) if turns and as_given else (framing.turned(turns), faces)

    def classify(
        self,
        framing: Framing,
        face: Box,
        planes: Sequence[Image.Image] = (),
        marks: Marks | None = None,
        keep: bool = False,
        familiar: bool = False,
    ) -> Prediction:
        """`marks` are the face's, if known. `keep` holds a live face's pixels for a recogniser.

        A `familiar` face was plainly live a moment ago, so a glance that finds it live is enough.
        """
        spec, image = self.spec, framing.image
        cut = cache(lambda crop: crop_face(image, face, crop, planes))
        view = cut(self.classifier.first_crop)
        quality = cache(lambda: measure_quality(framing, face, view))
        marked = cache(lambda: marks or self.landmarker.locate(image, face))
        kept = cache(lambda: FaceCrop.of(image, face, marked().points) if keep else None)
        # The network leaves its cores idle for a third of the time.
        with nullcontext() if self._threads else meanwhile(marked, quality, kept):
            look = self.classifier.look(cut, spec.live_logit if familiar else math.inf)
        head = int(look.logits.argmin())  # NaN counts as the lowest.
        logit = float(look.logits[head]) if np.isfinite(look.logits).all() else math.nan
        region = context_region(face, image.size, spec.crop.scale, spec.crop.max_aspect)
        return Prediction(
            framing.to_given(face).rounded(),
            logit,
            quality().problem(spec.gates) if spec.gates else None,
            look.embedding,
            HeatMap(framing.to_given(region), np.rot90(look.evidence[head], -framing.turns)),
            spec.heads[head].attack_type,
            tuple(framing.point_to_given(x, y) for x, y in marked().points.tolist()),
            framing.pose_to_given(marked().pose),
            kept() if spec.calibration.probability(logit) >= spec.thresholds.live else None,
            quality(),
            is_face=not look.face_logit < 0,
        )
