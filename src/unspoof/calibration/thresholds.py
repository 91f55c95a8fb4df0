"""Fitting a model's calibration, error curve and thresholds to held-out photos."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from unspoof.calibration.logistic import Doubles, balanced_weights, fit_logistic
from unspoof.errors import UnspoofError
from unspoof.inference.spec import Calibration, Curve, Thresholds
from unspoof.inference.targets import (
    EVEN_ODDS,
    attack_threshold,
    choose_thresholds,
    point_on,
    thresholds_at,
)
from unspoof.inference.verdicts import Prediction

DEFAULT_BPCER = 0.02
_MAX_POINTS = 400


def fit_calibration(logits: Doubles, live: NDArray[np.bool_]) -> Calibration:
    """Platt scaling at even odds. Its softened targets keep a clean split from giving certainty."""
    targets = np.where(live, 1 - 1 / (live.sum() + 2), 1 / ((~live).sum() + 2))
    features = np.column_stack([logits, np.ones(len(logits))])
    scale, offset = fit_logistic(features, targets, balanced_weights(live), 1e-9)
    return Calibration(scale=max(float(scale), 1e-3), offset=float(offset))


def error_curve(
    photos: Sequence[Sequence[Prediction]], live: NDArray[np.bool_], calibration: Calibration
) -> Curve:
    """Errors by verdict at each threshold, from each photo's faces."""

    def score(prediction: Prediction, otherwise: float) -> float:
        usable = prediction.problem is None and math.isfinite(prediction.logit)
        return calibration.probability(prediction.logit) if usable else otherwise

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


def with_attacks(
    curve: Curve, attacks: Sequence[Sequence[Prediction]], calibration: Calibration
) -> Curve:
    """The curve, with each APCER raised to that of these attacks wherever theirs is higher."""
    if not attacks:
        return curve
    # The empty photo stands for the live ones, whose rates are not used.
    own = error_curve([*attacks, []], np.arange(len(attacks) + 1) == len(attacks), calibration)
    added = [point for point in own.thresholds if point > EVEN_ODDS]
    points = [point_on(curve, point) for point in sorted({*curve.thresholds, *added})]
    return structs.replace(
        curve,
        thresholds=tuple(point.threshold for point in points),
        apcer=tuple(max(p.apcer or 0, point_on(own, p.threshold).apcer or 0) for p in points),
        bpcer=tuple(point.bpcer or 0 for point in points),
    )


def _tail(count: int) -> NDArray[np.intp]:
    ranks = np.geomspace(1, count, _MAX_POINTS // 2) if count else np.empty(0)
    return np.unique(np.rint(ranks).astype(np.intp)) - 1


def default_thresholds(curve: Curve) -> Thresholds:
    """The strictest that keep the usual BPCER, or even odds where the curve cannot show that."""
    try:
        return choose_thresholds(curve, None, DEFAULT_BPCER)
    except UnspoofError as error:
        return thresholds_at(0.5, f"even odds, as {error}")
