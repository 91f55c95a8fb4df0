"""Calibration, and choosing thresholds by a target error rate."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unspoof.calibration.logistic import Doubles, balanced_weights, fit_logistic
from unspoof.errors import UnspoofError
from unspoof.inference.predictor import Prediction
from unspoof.inference.spec import Calibration, Curve, Thresholds

_MAX_POINTS = 400


def fit_calibration(logits: Doubles, live: NDArray[np.bool_]) -> Calibration:
    """Platt scaling at even odds. Its softened targets keep a clean split from giving certainty."""
    targets = np.where(live, 1 - 1 / (live.sum() + 2), 1 / ((~live).sum() + 2))
    features = np.column_stack([logits, np.ones(len(logits))])
    scale, offset = fit_logistic(features, targets, balanced_weights(live), 1e-9)
    return Calibration(scale=max(float(scale), 1e-3), offset=float(offset))


def attack_threshold(live: float) -> float:
    """A face is an attack below even odds, and at least one logit under the live threshold."""
    return min(0.5, live / (live + math.e * (1 - live)))


def error_curve(
    photos: Sequence[Sequence[Prediction]], live: NDArray[np.bool_], calibration: Calibration
) -> Curve:
    """Errors by verdict at each threshold, from each photo's faces."""

    def score(reading: Prediction, otherwise: float) -> float:
        usable = reading.problem is None and math.isfinite(reading.logit)
        return calibration.probability(reading.logit) if usable else otherwise

    first = np.array([score(faces[0], -1) if faces else -1 for faces in photos])
    others = np.array([min((score(f, 1) for f in faces[1:]), default=1) for faces in photos])
    # Rates only matter where they are small, so the points crowd into the tails.
    lives, attacks = np.sort(first[live & (first >= 0)]), np.sort(first[~live & (first >= 0)])
    candidates = [lives[_tail(len(lives))], np.nextafter(attacks[::-1][_tail(len(attacks))], 2)]
    thresholds = np.unique(np.concatenate([*candidates, [0.5]]).clip(0, 1)).tolist()
    accepted = ((first >= t) & (others >= attack_threshold(t)) for t in thresholds)
    rates = [(float(a[~live].mean()), float((~a[live]).mean())) for a in accepted]
    return Curve(
        live_photos=int(live.sum()),
        attack_photos=int((~live).sum()),
        thresholds=tuple(thresholds),
        apcer=tuple(apcer for apcer, _ in rates),
        bpcer=tuple(bpcer for _, bpcer in rates),
    )


def _tail(count: int) -> NDArray[np.intp]:
    ranks = np.geomspace(1, count, _MAX_POINTS // 2) if count else np.empty(0)
    return np.unique(np.rint(ranks).astype(np.intp)) - 1


def thresholds_at(live: float, rule: str) -> Thresholds:
    return Thresholds(live=live, attack=attack_threshold(live), rule=rule)


def choose_thresholds(curve: Curve | None, apcer: float | None, bpcer: float | None) -> Thresholds:
    """The most lenient point that meets an APCER, or the strictest that meets a BPCER."""
    if (apcer is None) == (bpcer is None):
        raise UnspoofError("give a target APCER or a target BPCER, not both")
    name, target = ("APCER", apcer) if apcer is not None else ("BPCER", bpcer)
    if target is None or not 0 < target < 1:
        raise UnspoofError(f"the target {name} is a fraction between 0 and 1, such as 0.01")
    if curve is None:
        raise UnspoofError(f"this model has no held-out scores to set a target {name} by")
    kind, photos = ("attack", curve.attack_photos) if apcer else ("live", curve.live_photos)
    # With fewer than 3 / target photos, even no error at all does not show the target (95%).
    if photos < (needed := math.ceil(3 / target - 1e-9)):
        raise UnspoofError(
            f"{photos} held-out {kind} photos are too few to support a target {name} of "
            f"{target:g}: it takes at least {needed}"
        )
    rates = curve.apcer if apcer else curve.bpcer
    meeting = [t for t, rate in zip(curve.thresholds, rates, strict=True) if rate <= target]
    if not meeting:
        raise UnspoofError(
            f"no threshold gives a {name} of {target:g}: the lowest is {min(rates):.3g}, "
            "counting undecided photos"
        )
    end, threshold = ("lowest", min(meeting)) if apcer else ("highest", max(meeting))
    rule = f"the {end} threshold with {name} <= {target:g} on {photos} held-out {kind} photos"
    return thresholds_at(threshold, rule)
