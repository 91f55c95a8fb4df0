"""Moving a model's threshold: outright, or to a target error rate on its stored curve."""

import bisect
import logging
import math
import reprlib
from numbers import Real
from typing import NamedTuple

from msgspec import structs

from unspoof.errors import UnspoofError
from unspoof.inference.spec import Curve, ModelSpec, Thresholds

EVEN_ODDS = 0.5

log = logging.getLogger(__name__)


class OperatingPoint(NamedTuple):
    """The live threshold, and its error rates on the model's held-out photos, if it has any."""

    threshold: float
    apcer: float | None
    bpcer: float | None

    def __str__(self) -> str:
        rates = "with no held-out photos to measure it on"
        if self.apcer is not None and self.bpcer is not None:
            rates = f"with APCER {self.apcer:.2%} and BPCER {self.bpcer:.2%} on held-out photos"
        return f"live from a score of {self.threshold:.4g}, {rates}"


def operating_point(spec: ModelSpec) -> OperatingPoint:
    return point_on(spec.curve, spec.thresholds.live)


def point_on(curve: Curve | None, live: float) -> OperatingPoint:
    """Between two points of the curve, each rate is the worse of theirs."""
    if curve is None:
        return OperatingPoint(live, None, None)
    below = bisect.bisect_right(curve.thresholds, live) - 1
    above = bisect.bisect_left(curve.thresholds, live)
    apcer = curve.apcer[below] if below >= 0 else 1.0
    return OperatingPoint(live, apcer, curve.bpcer[above] if above < len(curve.bpcer) else 1.0)


def attack_threshold(live: float) -> float:
    """A face is an attack below even odds, and at least one logit under the live threshold."""
    return min(EVEN_ODDS, live / (live + math.e * (1 - live)))


def thresholds_at(live: float, rule: str) -> Thresholds:
    return Thresholds(live=live, attack=attack_threshold(live), rule=rule)


def with_target(spec: ModelSpec, apcer: float | None, bpcer: float | None) -> ModelSpec:
    """The model at a target rate, if one is given. A target APCER can only make it stricter."""
    if apcer is None and bpcer is None:
        return spec
    thresholds = choose_thresholds(spec.curve, apcer, bpcer)
    moves = apcer is None or thresholds.live > spec.thresholds.live
    moved = structs.replace(spec, thresholds=thresholds) if moves else spec
    report_threshold(spec, moved)
    return moved


def with_threshold(spec: ModelSpec, live: float) -> ModelSpec:
    """The model with a live threshold given outright. A stricter one spares no attack."""
    if isinstance(live, bool) or not isinstance(live, Real) or not EVEN_ODDS <= live <= 1:
        raise UnspoofError(
            f"the threshold is a number from {EVEN_ODDS} to 1, as a lower score speaks for an "
            f"attack, not {reprlib.repr(live)}"
        )
    own, attack = spec.thresholds, attack_threshold(live := float(live))
    attack = max(attack, own.attack) if live >= own.live else attack
    return structs.replace(spec, thresholds=Thresholds(live, attack, "given outright"))


def report_threshold(own: ModelSpec, moved: ModelSpec) -> None:
    """Log both rates of a moved threshold, as a warning if it lets in more than the model's own."""
    if moved.thresholds.live < own.thresholds.live:
        log.warning("%s: looser than the model's %.4g", operating_point(moved), own.thresholds.live)
    else:
        log.info("%s", operating_point(moved))


def photos_needed(target: float) -> int:
    """With fewer, even no error at all does not show the target (95%)."""
    return math.ceil(3 / target - 1e-9)


def choose_thresholds(curve: Curve | None, apcer: float | None, bpcer: float | None) -> Thresholds:
    """From even odds up: the lowest point that meets an APCER, or the highest for a BPCER."""
    if (apcer is None) == (bpcer is None):
        raise UnspoofError("give a target APCER or a target BPCER, not both")
    name, target = ("APCER", apcer) if apcer is not None else ("BPCER", bpcer)
    if target is None or not 0 < target < 1:
        raise UnspoofError(f"the target {name} is a fraction between 0 and 1, such as 0.01")
    if curve is None:
        raise UnspoofError(f"this model has no held-out scores to set a target {name} by")
    kind, photos = ("attack", curve.attack_photos) if apcer else ("live", curve.live_photos)
    if photos < (needed := photos_needed(target)):
        raise UnspoofError(
            f"{photos} held-out {kind} photos are too few to support a target {name} of "
            f"{target:g}: it takes at least {needed}"
        )
    points = zip(curve.thresholds, curve.apcer if apcer else curve.bpcer, strict=True)
    rates = {threshold: rate for threshold, rate in points if threshold >= EVEN_ODDS}
    meeting = [threshold for threshold, rate in rates.items() if rate <= target]
    if not meeting:
        raise UnspoofError(
            f"no threshold of {EVEN_ODDS} or more keeps the {name} at {target:g}: "
            f"the lowest is {min(rates.values(), default=1):.3g}, counting undecided photos"
        )
    end, threshold = ("lowest", min(meeting)) if apcer else ("highest", max(meeting))
    rule = f"the {end} threshold with {name} <= {target:g} on {photos} held-out {kind} photos"
    return thresholds_at(threshold, rule)
