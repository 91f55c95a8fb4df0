"""Following faces from frame to frame."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from unspoof.inference.classifier import Floats
from unspoof.inference.temporal.policies import max_gap
from unspoof.inference.verdicts import Prediction

_MIN_OVERLAP = 0.2
# Cosine of embeddings. On dev, 99% of pairs of rooms give 0.44 or less.
_MIN_LIKENESS = 0.52


@dataclass(frozen=True)
class _Track:
    number: int
    last: Prediction
    missed: bool = False


def is_alike(old: Floats, new: Floats, cosine: float = _MIN_LIKENESS) -> bool:
    """Whether two embeddings show much the same face and room. That is no proof of identity."""
    return len(old) == len(new) > 0 and bool(
        old @ new >= cosine * np.linalg.norm(old) * np.linalg.norm(new)
    )


def is_same_face(earlier: Prediction, later: Prediction) -> bool:
    overlap = earlier.box.iou(later.box)
    return overlap >= _MIN_OVERLAP and is_alike(earlier.embedding, later.embedding)


class Tracker:
    """Numbers the faces of successive frames. A face may go unseen for one and keep its number."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._numbers = count(1)
        self._time: float | None = None
        self._gaps: deque[float] = deque(maxlen=3)

    @property
    def numbers(self) -> set[int]:
        return {track.number for track in self._tracks}

    def reset(self) -> None:
        self._tracks = []

    def update(self, predictions: Sequence[Prediction], time: float) -> list[int]:
        if self._time is not None:
            gap = time - self._time
            if not 0 <= gap <= max_gap(self._gaps):
                self.reset()
            self._gaps.extend([gap] if gap >= 0 else [])
        earlier, seen, self._time = self._tracks, [], time
        for face in predictions:
            matches = [track for track in earlier if is_same_face(track.last, face)]
            match = max(matches, key=lambda track: track.last.box.iou(face.box), default=None)
            earlier = [track for track in earlier if track is not match]
            seen.append(_Track(match.number if match else next(self._numbers), face))
        self._tracks = seen + [_Track(t.number, t.last, True) for t in earlier if not t.missed]
        return [track.number for track in seen]
