"""The rules that turn the results of many frames into one. They see no pixels."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median, mode

from unspoof.inference.results import Judgement, Result, Verdict

SAMPLES_A_SECOND = 3
FRAMES_TO_SETTLE = 3
# Grey levels. A person who holds still changes by 2 or more in a third of a second.
MIN_CHANGE = 0.8
_CODEC_CHANGE = 1.8  # What a key frame can do to a looped still.
_SECOND = 0.99
_MAX_ATTACK_SHARE = 0.1


def clip_verdict(
    frames: Sequence[Result], seconds: float, live_threshold: float, frozen: bool = False
) -> Result:
    """Live takes most of the time. A second of attack blocks it; one stray frame does not.

    Each frame stands for the time until the next.
    """

    def answer(verdict: Verdict, basis: Sequence[int], reason: str | None = None) -> Result:
        scores = [score for index in basis if (score := frames[index].score) is not None]
        types = [frames[index].attack_type for index in basis] if verdict == "attack" else [None]
        score = median(scores) if scores else None
        return Result(verdict, score, reason, attack_type=mode(types), frames=tuple(frames))

    def lasting(basis: Sequence[int]) -> float:
        return sum(spans[index] for index in basis)

    def usual_reason(basis: Sequence[int]) -> str:
        reasons = Counter(reason for index in basis if (reason := frames[index].reason))
        return max(reasons, key=reasons.__getitem__, default="uncertain")

    every, times = range(len(frames)), [frame.time or 0.0 for frame in frames]
    spans = [end - start for start, end in pairwise([*times, seconds])]
    attacks = [index for index in every if frames[index].verdict == "attack"]
    if (
        any(times[later] - times[earlier] < _SECOND for earlier, later in pairwise(attacks))
        or any(spans[index] >= _SECOND for index in attacks)
        or lasting(attacks) > seconds * (_MAX_ATTACK_SHARE if len(attacks) > 1 else 0.5)
    ):
        return answer("attack", attacks)
    # An attack that is also blurred or too close is undecided, and must still block.
    low = [frame.score is not None and frame.score < live_threshold for frame in frames]
    for is_low, group in groupby(every, low.__getitem__):
        if is_low and lasting(run := list(group)) >= _SECOND:
            return answer("undecided", run, usual_reason(run))
    live = [index for index in every if frames[index]]
    if lasting(live) <= seconds / 2 + 1e-6:
        return answer("undecided", every, "too_few_live_frames" if live else usual_reason(every))
    return answer("undecided", live, "frozen") if frozen else answer("live", live)


def frame_merit(frame: Result, sharpness: float) -> float:
    """How well a frame shows its verdict. A live one should face the camera, and be sharp."""
    if frame.score is None:
        return -1
    if not frame or (pose := frame.faces[0].pose) is None:
        return 1 - frame.score
    # Twice the sharpness is worth 10 degrees.
    return 10 * math.log2(sharpness + 1e-6) - math.hypot(pose.yaw, pose.pitch, pose.roll / 2)


def is_frozen(changes: Sequence[float]) -> bool:
    """From each sampled frame's change: most repeat the last, or all are a codec's noise."""
    repeats = sum(change < MIN_CHANGE for change in changes)
    return 2 * repeats >= len(changes) or max(changes) < _CODEC_CHANGE


def settled_verdict(settled: Verdict | None, recent: Sequence[Judgement]) -> Verdict | None:
    """A followed face's verdict after the last of its `recent` frames, or None while unsettled.

    Three agreeing frames set it. A live one outlasts one poor frame, but none that looks like an
    attack.
    """
    latest, verdicts = recent[-1], [frame.verdict for frame in recent[-FRAMES_TO_SETTLE:]]
    if latest.verdict == settled or verdicts.count(latest.verdict) == FRAMES_TO_SETTLE:
        return latest.verdict
    if settled != "live":
        return settled
    likely_live = latest.verdict != "attack" and latest.score is not None and latest.score >= 0.5
    return settled if likely_live and verdicts.count("live") >= FRAMES_TO_SETTLE - 1 else None


def max_gap(recent_gaps: Sequence[float]) -> float:
    """The pause, in seconds, that ends a track: one for most cameras, and up to five."""
    return min(max(2.5 * median(recent_gaps), 1.0), 5.0) if recent_gaps else 5.0
