"""Following faces through a camera's frames, with verdicts that do not flicker."""

import time as clock
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from unspoof.inference.predictor import Prediction, judge
from unspoof.inference.quality import blame_the_light
from unspoof.inference.results import Face, Result, combine
from unspoof.media.images import Photo

if TYPE_CHECKING:
    from unspoof.inference.checker import Checker

_FRAMES_TO_CHANGE = 3
_FRAMES_TO_LEAVE_LIVE = 2
_MAX_GAP_SECONDS = 1.0
_MIN_OVERLAP = 0.2
# Cosine of embeddings. On dev, neighbouring frames gave 0.77 or more, and two faces 0.53 at most.
_MIN_LIKENESS = 0.6


@dataclass
class _Track:
    number: int
    reading: Prediction
    seen_at: float = 0.0
    missed: int = 0
    recent: deque[Face] = field(default_factory=lambda: deque(maxlen=_FRAMES_TO_CHANGE))
    settled: Face | None = None

    def continues(self, reading: Prediction) -> bool:
        old, new = self.reading.embedding, reading.embedding
        alike = old @ new >= _MIN_LIKENESS * np.linalg.norm(old) * np.linalg.norm(new)
        return bool(alike) and self.reading.box.iou(reading.box) >= _MIN_OVERLAP

    def add(self, face: Face) -> Face:
        """Take this frame's verdict, and give the steady one."""
        self.recent.append(face)
        verdicts = [recent.verdict for recent in self.recent]
        unanimous = verdicts.count(face.verdict) == _FRAMES_TO_CHANGE
        if unanimous or (self.settled is not None and self.settled.verdict == face.verdict):
            self.settled = face
        elif self.settled and (
            face.score is None or len(verdicts) - verdicts.count("live") >= _FRAMES_TO_LEAVE_LIVE
        ):
            self.settled = None
        if self.settled is None:
            reason = face.reason or "settling"
            return replace(face, verdict="undecided", reason=reason, track=self.number)
        return replace(self.settled, box=face.box, heat_map=face.heat_map, track=self.number)


class Stream:
    """One camera's frames, in order. Use one stream a camera, from one thread."""

    def __init__(self, checker: "Checker") -> None:
        self._checker = checker
        self._tracks: list[_Track] = []
        self._numbers = count(1)

    def update(
        self,
        frame: Photo,
        time: float | None = None,
        *,
        bgr: bool = False,
        depth: Photo | None = None,
        ir: Photo | None = None,
    ) -> Result:
        """Judge the next frame. `time` is in seconds, and is now unless given."""
        now = clock.monotonic() if time is None else time
        checker = self._checker
        # A frame that fails to load leaves no track behind.
        earlier, self._tracks = self._tracks, []
        planes = checker.load_planes(depth, ir)
        loaded = checker.load(frame, bgr=bgr)
        predictions = checker.reader.read(loaded, None, planes)
        earlier = [track for track in earlier if 0 <= now - track.seen_at <= _MAX_GAP_SECONDS]
        faces = []
        for reading in predictions:
            matches = [track for track in earlier if track.continues(reading)]
            track = max(matches, key=lambda t: t.reading.box.iou(reading.box), default=None)
            earlier = [other for other in earlier if other is not track]
            track = track or _Track(next(self._numbers), reading)
            track.reading, track.seen_at, track.missed = reading, now, 0
            faces.append(track.add(judge(reading, checker.spec)))
            self._tracks.append(track)
        # A face may go unseen for one frame and keep its verdict.
        self._tracks += [replace(track, missed=1) for track in earlier if not track.missed]
        return blame_the_light(combine(tuple(faces)), loaded, checker.spec.gates)
