"""One verdict for a video, from the verdicts of its sampled frames."""

from collections import defaultdict
from dataclasses import replace
from threading import Event
from typing import NamedTuple

from unspoof.geometry import Box
from unspoof.inference.predictor import Predictor
from unspoof.inference.results import Result
from unspoof.inference.temporal.motion import Snapshot
from unspoof.inference.temporal.policies import (
    SAMPLES_A_SECOND,
    clip_verdict,
    frame_merit,
    is_frozen,
)
from unspoof.inference.temporal.tracking import Tracker
from unspoof.inference.verdicts import Prediction
from unspoof.media.images import Frame
from unspoof.media.sampling import covering
from unspoof.media.sources import Encoded
from unspoof.media.video import Video, VideoFrame

_MAX_WORKERS, _MAX_TRACKS = 4, 2  # Each holds frames at full size.


class _Judged(NamedTuple):
    frame: VideoFrame
    result: Result
    merit: float


class _BestFrames:
    """The best frame of each verdict. The live one is of the face that was followed for longest."""

    def __init__(self) -> None:
        self._best: dict[str | int, _Judged] = {}  # By verdict, or for live frames by track.
        self._slots: dict[int, set[int]] = defaultdict(set)

    def add(self, judged: _Judged, track: int | None) -> None:
        key = judged.result.verdict if track is None else track
        self._best[key] = max(self._best.get(key, judged), judged, key=lambda own: own.merit)
        if track is not None:
            # By time, since a flickering splice is sampled more often than a steady face.
            self._slots[track].add(int(judged.frame.time * SAMPLES_A_SECOND))
            others = sorted(self._slots.keys() - {track}, key=self._length, reverse=True)
            for dropped in others[_MAX_TRACKS:]:
                del self._slots[dropped], self._best[dropped]

    def of(self, verdict: str) -> _Judged:
        """Failing a frame with that verdict, any."""
        key = max(self._slots, key=self._length) if verdict == "live" else verdict
        return self._best.get(key) or next(iter(self._best.values()))

    def _length(self, track: int) -> int:
        return len(self._slots[track])


def check_clip(
    source: Encoded, predictor: Predictor, box: Box | None = None, cancel: Event | None = None
) -> tuple[Result, Frame]:
    """The verdict, and the frame that its faces describe. `box` holds for every frame."""

    def judge(own: Predictor, sampled: VideoFrame) -> tuple[_Judged, list[Prediction], Snapshot]:
        predictions = own.predict(frame := own.sized(sampled.to_frame, box), box)
        result = replace(own.judge(frame, predictions), time=round(sampled.time, 3))
        snapshot = Snapshot.of(frame, result.faces[0].box if result.faces else None)
        quality = predictions[0].quality if predictions else None
        merit = frame_merit(result, quality.sharpness if quality else 0)
        return _Judged(sampled, result, merit), predictions, snapshot

    video, frames, previous, tracker = Video(source, cancel), [], None, Tracker()
    changes: list[float] = []
    best, samples = _BestFrames(), covering(video, SAMPLES_A_SECOND)
    for judged, predictions, snapshot in predictor.map(judge, samples, _MAX_WORKERS):
        frame, tracks = judged.result, tracker.update(predictions, judged.frame.time)
        frames.append(replace(frame, faces=tuple(face.without_pixels() for face in frame.faces)))
        best.add(judged, tracks[0] if frame else None)
        if frame:
            changes += [snapshot.change_from(previous)] if previous else []
            previous = snapshot
    threshold = predictor.spec.thresholds.live
    result = clip_verdict(frames, video.seconds, threshold, is_frozen(changes))
    sampled, shown, _ = best.of(result.verdict)
    # An undecided clip must not hand back a live face as if it vouched for it.
    faces = shown.faces if shown.verdict == result.verdict else ()
    best_frame = sampled.to_frame().image if result else None
    result = replace(result, faces=faces, time=shown.time, best_frame=best_frame)
    return result, predictor.sized(sampled.to_frame, box)
