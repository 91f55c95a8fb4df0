"""One verdict for a video, from the verdicts of its sampled frames."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median
from typing import TYPE_CHECKING

from unspoof.inference.predictor import Prediction
from unspoof.inference.results import Result, Verdict
from unspoof.media.images import Frame
from unspoof.media.sources import Encoded
from unspoof.media.video import SAMPLES_A_SECOND, Shot, Video

if TYPE_CHECKING:
    from unspoof.inference.checker import Checker

_SECOND = 0.99


def read_evenly(source: Encoded, checker: "Checker", most: int) -> list[list[Prediction]]:
    """The faces of at most `most` frames, from across the whole video."""
    checker.load_planes()
    frames: list[list[Prediction]] = []
    stride = 1
    for number, shot in enumerate(Video(source)):
        if number % stride == 0:
            frames.append(checker.reader.read(_frame(shot, checker)))
        if len(frames) > most:
            frames, stride = frames[::2], 2 * stride
    return frames


def check_clip(source: Encoded, checker: "Checker") -> tuple[Result, Frame]:
    """The verdict, and the frame that its faces describe."""

    def read(own: "Checker", shot: Shot) -> tuple[Shot, Result]:
        return shot, replace(own.judge_frame(_frame(shot, own)), time=round(shot.time, 3))

    video, frames = Video(source), []
    kept: dict[str, tuple[Result, Shot]] = {}
    for shot, frame in checker.map(read, video):
        frames.append(replace(frame, faces=tuple(replace(f, heat_map=None) for f in frame.faces)))
        # Only the clearest frame of each verdict stays in memory.
        if frame.verdict not in kept or _clarity(frame) > _clarity(kept[frame.verdict][0]):
            kept[frame.verdict] = frame, shot
    result = clip_verdict(frames, video.seconds, checker.spec.thresholds.live)
    shown, shot = kept.get(result.verdict) or next(iter(kept.values()))
    # An undecided clip must not hand back a live face as if it vouched for it.
    faces = shown.faces if shown.verdict == result.verdict else ()
    best_frame = shot.image() if result else None
    result = replace(result, faces=faces, time=shown.time, best_frame=best_frame)
    return result, _frame(shot, checker)


def clip_verdict(frames: Sequence[Result], seconds: float, live_threshold: float) -> Result:
    """Live takes most frames. A second of attack anywhere blocks it; one stray frame does not."""

    def answer(verdict: Verdict, basis: Sequence[Result], reason: str | None = None) -> Result:
        scores = [frame.score for frame in basis if frame.score is not None]
        score = median(scores) if scores else None
        return Result(verdict, score, reason, frames=tuple(frames))

    times = [frame.time or 0.0 for frame in frames]
    spans = [end - start for start, end in pairwise([*times, seconds])]
    attacks = [index for index, frame in enumerate(frames) if frame.verdict == "attack"]
    if (
        any(times[later] - times[earlier] < _SECOND for earlier, later in pairwise(attacks))
        or any(spans[index] >= _SECOND for index in attacks)
        or 2 * len(attacks) > len(frames)
    ):
        return answer("attack", [frames[index] for index in attacks])
    # An attack that is also blurred or too close is undecided, and must still block.
    low = [frame.score is not None and frame.score < live_threshold for frame in frames]
    for is_low, group in groupby(range(len(frames)), low.__getitem__):
        run = list(group)
        if is_low and (len(run) >= SAMPLES_A_SECOND or sum(spans[i] for i in run) >= _SECOND):
            doubted = [frames[index] for index in run]
            return answer("undecided", doubted, _usual_reason(doubted))
    if 2 * len(live := [frame for frame in frames if frame]) > len(frames):
        return answer("live", live)
    reason = _usual_reason(frames)
    return answer("undecided", frames, "too_few_live_frames" if live else reason)


def _usual_reason(frames: Sequence[Result]) -> str:
    reasons = Counter(frame.reason for frame in frames if frame.reason)
    return max(reasons, key=reasons.__getitem__, default="uncertain")


def _clarity(frame: Result) -> float:
    return -1 if frame.score is None else frame.score if frame else 1 - frame.score


def _frame(shot: Shot, checker: "Checker") -> Frame:
    image = shot.image(checker.spec.crop.working_side)
    return Frame(image, min(image.size) / shot.shorter_side)
