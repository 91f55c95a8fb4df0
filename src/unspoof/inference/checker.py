"""The `Checker`: a photo or video in, a verdict out."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from threading import Event
from typing import Any

from unspoof.errors import MediaError, UnspoofError, require
from unspoof.inference.boxes import BoxLike, parse_box
from unspoof.inference.predictor import Faces, Predictor, open_model
from unspoof.inference.results import Result
from unspoof.inference.runtime import Device
from unspoof.inference.targets import OperatingPoint, operating_point
from unspoof.inference.temporal.session import DEFAULT_PROMPTS, Session
from unspoof.inference.temporal.stream import Stream
from unspoof.media.images import Frame, Photo
from unspoof.media.sources import is_encoded, is_video, rereadable, source_name


class Checker:
    """Judges photos and videos with one model. Make one and share it between threads.

    `model` is "default", "fast", "tiny" or a folder. `faces="largest"` judges the largest face
    alone. `threshold` is the lowest live score, from 0.5 to 1; a target error rate instead moves
    it to where the model's held-out photos met that. `gates=False` skips the quality gates and
    trusts given boxes, for research on cropped data. `threads` is how many one check may use.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = "default",
        *,
        faces: Faces = "all",
        threshold: float | None = None,
        target_apcer: float | None = None,
        target_bpcer: float | None = None,
        gates: bool = True,
        threads: int | None = None,
        device: Device = "cpu",
    ) -> None:
        folder, spec = open_model(model, target_apcer, target_bpcer, gates, threshold)
        self._predictor = Predictor(folder, spec, threads, device).varied(faces)

    @property
    def model(self) -> str:
        """The model's name and a short hash of its files, as in every answer."""
        return self._predictor.name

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
        """Judge a photo or video: a path, bytes, a file, a data URL, a PIL image or an RGB array.

        `box` (x, y, w, h, or DeepFace's dict) judges that face only. `bgr` says that an array is in
        OpenCV's order. `explain` draws `result.picture`. Raises `MediaError` for unreadable input.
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

    def session(self, prompts: int = DEFAULT_PROMPTS) -> Session:
        """A challenge of random head movements for one person. With none, a steady look."""
        return Session(self._predictor, prompts)


def check(predictor: Predictor, image: Photo, box: BoxLike | None = None, **options: Any) -> Result:
    return check_and_show(predictor, image, box, **options)[0]


def check_and_show(
    predictor: Predictor,
    image: Photo,
    box: BoxLike | None = None,
    *,
    bgr: bool = False,
    explain: bool = False,
    depth: Photo | None = None,
    ir: Photo | None = None,
    faces: Faces | None = None,
    threshold: float | None = None,
    cancel: Event | None = None,
) -> tuple[Result, Frame]:
    """`Checker.check`, and the frame that it describes. Setting `cancel` stops a video's check.

    `faces` and `threshold` replace the predictor's for this call alone.
    """
    predictor, face = predictor.varied(faces, threshold), parse_box(box)
    name, image = source_name(image), rereadable(image)
    planes = predictor.load_planes(depth, ir)
    if is_encoded(image) and is_video(image):
        require("video", "Reading video")
        from unspoof.inference.temporal.clips import check_clip

        if planes or bgr:
            raise MediaError("bgr, depth and ir are for photos, not for videos")
        result, frame = check_clip(image, predictor, face, cancel)
    else:
        frame = predictor.load(image, face, bgr=bgr)
        result = predictor.judge(frame, predictor.predict(frame, face, planes))
    if explain:
        from unspoof.inference.explain import draw

        result = replace(result, picture=draw(frame, result))
    return replace(result, source=name, model=predictor.name), frame


def try_check(
    predictor: Predictor, image: Photo, box: BoxLike | None = None, **options: Any
) -> Result:
    """`check`, with the verdict `error` in place of an exception for unreadable input."""
    try:
        return check(predictor, image, box, **options)
    except UnspoofError as error:
        return Result("error", None, str(error), source=source_name(image), model=predictor.name)
