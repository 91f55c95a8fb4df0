"""Choosing which of a video's frames to judge."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from unspoof.media.images import Frame
from unspoof.media.sources import Encoded
from unspoof.media.video import Video, VideoFrame

Signature = NDArray[np.float32]

# Distances between signatures, in grey levels.
_NEW_PICTURE = 20.0
_MIN_DETOUR = 2.0


def at_rate(frames: Iterable[VideoFrame], rate: float) -> Iterator[VideoFrame]:
    """The first frame of each slot of time."""
    last = None
    for frame in frames:
        if (slot := _slot(frame, rate)) != last:
            last = slot
            yield frame


def spread(source: Encoded, side: int, limit: int, rate: float = 3) -> list[Frame]:
    """At most `limit` frames from across a whole video, and at most `rate` a second."""
    frames: list[Frame] = []
    stride = 1
    for number, sampled in enumerate(at_rate(Video(source), rate)):
        if number % stride == 0:
            frames.append(sampled.to_frame(side))
        if len(frames) > limit:
            frames, stride = frames[::2], 2 * stride
    return frames


def covering(frames: Iterable[VideoFrame], rate: float) -> Iterator[VideoFrame]:
    """The frames of `at_rate`, and any between them that show something else.

    Those are frames far from the last one given, and detours: a frame that is further from the
    two around it than they are from each other, which smooth motion never makes.
    """
    scaler, slot, anchor = VideoReformatter(), None, None
    furthest: tuple[float, VideoFrame, Signature] | None = None
    for frame in frames:
        signature = _signature(frame, scaler)
        distance = math.inf if anchor is None else _distance(anchor, signature)
        if _slot(frame, rate) == slot and distance < _NEW_PICTURE:
            if furthest is None or distance > furthest[0]:
                furthest = distance, frame, signature
            continue
        if furthest and min(furthest[0], _distance(furthest[2], signature)) > (
            distance + _MIN_DETOUR
        ):
            yield furthest[1]
        yield frame
        slot, anchor, furthest = _slot(frame, rate), signature, None
    if furthest and furthest[0] > _MIN_DETOUR:
        yield furthest[1]


def _slot(frame: VideoFrame, rate: float) -> int:
    return math.floor((frame.time + 0.002) * rate)  # Times may be rounded to milliseconds.


def _signature(frame: VideoFrame, scaler: VideoReformatter) -> Signature:
    """The mean colours of 12 by 12 cells."""
    small = scaler.reformat(frame.decoded, 72, 72, "rgb24", interpolation="POINT").to_ndarray()
    rows = small.reshape(12, 6, -1).sum(1, np.float32)
    return np.asarray(rows.reshape(12, 12, 6, 3).sum(2) / 36)


def _distance(one: Signature, other: Signature) -> float:
    """Root mean square, so that a change to a small part of the frame still counts."""
    return math.sqrt(np.square(one - other).mean())
