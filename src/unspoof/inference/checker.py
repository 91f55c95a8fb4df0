"""The `Checker`: a photo or video in, a verdict out."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from msgspec import structs
from numpy.typing import NDArray
from PIL import Image

from unspoof.calibration.operating_point import choose_thresholds
from unspoof.errors import MediaError, UnspoofError, require
from unspoof.geometry import Box
from unspoof.inference.predictor import Prediction, Predictor, judge_all
from unspoof.inference.quality import blame_the_light
from unspoof.inference.results import Result
from unspoof.inference.runtime import Device
from unspoof.inference.spec import ModelSpec, find_model
from unspoof.inference.temporal.stream import Stream
from unspoof.media.images import Frame, Photo, load_photo, load_plane
from unspoof.media.sources import ENCODED_TYPES, is_video
from unspoof.parallel import ordered_map, usable_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
BoxLike = Sequence[float] | NDArray[Any]


class Checker:
    """Judges photos and videos with one model. Make one and share it between threads.

    `model` is "default", "fast" or a model folder. A target error rate moves the thresholds to
    where the model's held-out photos met it. `gates=False` skips the quality gates and trusts
    given boxes, for research on cropped data. `threads` is how many one check may use.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "default",
        *,
        target_apcer: float | None = None,
        target_bpcer: float | None = None,
        gates: bool = True,
        threads: int | None = None,
        device: Device = "cpu",
    ) -> None:
        if device not in ("cpu", "cuda"):
            raise UnspoofError(f"device is 'cpu' or 'cuda', not {device!r}")
        self.folder = find_model(model)
        self.spec = ModelSpec.read(self.folder)
        if target_apcer is not None or target_bpcer is not None:
            thresholds = choose_thresholds(self.spec.curve, target_apcer, target_bpcer)
            self.spec = structs.replace(self.spec, thresholds=thresholds)
        if not gates:
            self.spec = structs.replace(self.spec, gates=None)
        self._threads, self._device = threads, device
        self.reader = Predictor(self.folder, self.spec, threads, device)

    def check(
        self,
        image: Photo,
        box: BoxLike | None = None,
        *,
        bgr: bool = False,
        explain: bool = False,
        depth: Photo | None = None,
        ir: Photo | None = None,
    ) -> Result:
        """Judge a photo or video: a path, bytes, a PIL image or an RGB array.

        `box` (x, y, w, h) judges that face only. `bgr` says that an array is in OpenCV's order.
        `explain` draws `result.picture`. Raises `MediaError` for input that cannot be read.
        """
        face = None if box is None else _valid_box(box)
        planes = self.load_planes(depth, ir)
        if isinstance(image, ENCODED_TYPES) and is_video(image):
            require("video", "Reading video")
            from unspoof.inference.temporal.clips import check_clip

            if face or planes or bgr:
                raise MediaError("box, bgr, depth and ir are for photos, not for videos")
            result, frame = check_clip(image, self)
        else:
            frame = self.load(image, face, bgr=bgr)
            result = self.judge_frame(frame, face, planes)
        if explain:
            from unspoof.inference.explain import draw

            result = replace(result, picture=draw(frame, result))
        return replace(result, source=source_name(image))

    def check_many(self, images: Iterable[Photo], *, explain: bool = False) -> Iterator[Result]:
        """Judge inputs on all cores, in order. An unreadable one gets the verdict `error`."""
        return self.map(lambda checker, image: checker.try_check(image, explain=explain), images)

    def try_check(self, image: Photo, box: BoxLike | None = None, **options: Any) -> Result:
        """`check`, with the verdict `error` in place of an exception for unreadable input."""
        try:
            return self.check(image, box, **options)
        except UnspoofError as error:
            return Result("error", None, str(error), source=source_name(image))

    def stream(self) -> Stream:
        """A follower for one camera's frames, whose verdicts do not flicker."""
        return Stream(self)

    def map(
        self, work: Callable[["Checker", Item], Outcome], items: Iterable[Item]
    ) -> Iterator[Outcome]:
        """Apply `work` to each item in order, with one single-threaded check on each core."""
        checker = self if self._threads else self._single_threaded
        workers = max(usable_cores() // (self._threads or 1), 1)
        return ordered_map(lambda item: work(checker, item), items, workers)

    def judge_frame(
        self, frame: Frame, box: Box | None = None, planes: Sequence[Image.Image] = ()
    ) -> Result:
        """The verdict on a decoded photo, or on one frame of a video."""
        result = judge_all(self.reader.read(frame, box, planes), self.spec)
        return blame_the_light(result, frame, self.spec.gates)

    def read(
        self, image: Photo, box: Box | None = None, **planes: Photo | None
    ) -> list[Prediction]:
        """A photo's faces with their embeddings, short of a verdict."""
        return self.reader.read(self.load(image, box), box, self.load_planes(**planes))

    def load(self, image: Photo, box: Box | None = None, *, bgr: bool = False) -> Frame:
        """Decode at the size that this model needs."""
        crop = self.spec.crop
        frame = load_photo(image, crop.working_side, bgr=bgr)
        if box and frame.scale < 1:
            # A given face may be far smaller than those that the finder looks for.
            short_by = 0.1 * crop.working_side / (max(box.w, box.h) * frame.scale)
            if short_by > 1:
                return load_photo(image, math.ceil(min(frame.image.size) * short_by), bgr=bgr)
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

    @cached_property
    def _single_threaded(self) -> "Checker":
        twin = copy.copy(self)
        twin._threads = 1
        twin.reader = Predictor(self.folder, self.spec, 1, self._device)
        return twin


def source_name(image: Photo) -> str | None:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def _valid_box(box: BoxLike) -> Box:
    try:
        face = Box(*map(float, box))
    except (TypeError, ValueError):
        raise UnspoofError(f"box is four numbers, x, y, w and h, not {box!r}") from None
    if not (all(abs(value) < 1e9 for value in face) and face.w >= 1 and face.h >= 1):
        raise UnspoofError(f"box is in pixels, with w and h of at least 1, not {tuple(face)}")
    return face
