"""The `Checker`: a photo or video in, a verdict out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import Any

from numpy.typing import NDArray

from unspoof.errors import MediaError, UnspoofError, require
from unspoof.geometry import Box
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.results import Result
from unspoof.inference.runtime import Device
from unspoof.inference.targets import OperatingPoint, operating_point
from unspoof.inference.temporal.stream import Stream
from unspoof.media.images import Photo
from unspoof.media.sources import ENCODED_TYPES, is_video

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
        folder, spec = open_model(model, target_apcer, target_bpcer, gates)
        self._predictor = Predictor(folder, spec, threads, device)

    @property
    def operating_point(self) -> OperatingPoint:
        """The live threshold in use, with its APCER and BPCER on the model's held-out photos."""
        return operating_point(self._predictor.spec)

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
        return check(self._predictor, image, box, bgr=bgr, explain=explain, depth=depth, ir=ir)

    def check_many(self, images: Iterable[Photo], *, explain: bool = False) -> Iterator[Result]:
        """Judge inputs on all cores, in order. An unreadable one gets the verdict `error`."""
        return self._predictor.map(
            lambda own, image: try_check(own, image, explain=explain), images
        )

    def stream(self) -> Stream:
        """A follower for one camera's frames, whose verdicts do not flicker."""
        return Stream(self._predictor)


def check(
    predictor: Predictor,
    image: Photo,
    box: BoxLike | None = None,
    *,
    bgr: bool = False,
    explain: bool = False,
    depth: Photo | None = None,
    ir: Photo | None = None,
    cancel: Event | None = None,
) -> Result:
    """`Checker.check`. Setting `cancel` stops a video's check with an error."""
    face = None if box is None else _valid_box(box)
    planes = predictor.load_planes(depth, ir)
    if isinstance(image, ENCODED_TYPES) and is_video(image):
        require("video", "Reading video")
        from unspoof.inference.temporal.clips import check_clip

        if face or planes or bgr:
            raise MediaError("box, bgr, depth and ir are for photos, not for videos")
        result, frame = check_clip(image, predictor, cancel)
    else:
        frame = predictor.load(image, face, bgr=bgr)
        result = predictor.judge(frame, predictor.predict(frame, face, planes))
    if explain:
        from unspoof.inference.explain import draw

        result = replace(result, picture=draw(frame, result))
    return replace(result, source=_source_name(image))


def try_check(
    predictor: Predictor, image: Photo, box: BoxLike | None = None, **options: Any
) -> Result:
    """`check`, with the verdict `error` in place of an exception for unreadable input."""
    try:
        return check(predictor, image, box, **options)
    except UnspoofError as error:
        return Result("error", None, str(error), source=_source_name(image))


def _source_name(image: Photo) -> str | None:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else None


def _valid_box(box: BoxLike) -> Box:
    try:
        face = Box(*map(float, box))
    except (TypeError, ValueError):
        raise UnspoofError(f"box is four numbers, x, y, w and h, not {box!r}") from None
    if not (all(abs(value) < 1e9 for value in face) and face.w >= 1 and face.h >= 1):
        raise UnspoofError(f"box is in pixels, with w and h of at least 1, not {tuple(face)}")
    return face
