"""Presentation attack detection metrics.

A higher score means more likely live, and a score is accepted when it is at least the threshold.
Every function takes scores sorted in rising order, without NaN.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]


def accepted_share(scores: Scores, threshold: float) -> float:
    return (len(scores) - int(np.searchsorted(scores, threshold))) / len(scores)


def rejected_share(scores: Scores, threshold: float) -> float:
    return int(np.searchsorted(scores, threshold)) / len(scores)


def error_counts(live: Scores, attack: Scores) -> tuple[Scores, NDArray[np.intp], NDArray[np.intp]]:
    """Candidate thresholds, with the attacks accepted and the live rejected at each.

    The candidates are the lowest score and the midpoints between neighbouring distinct scores.
    """
    distinct = np.unique(np.concatenate([live, attack]))
    middles = distinct[:-1] / 2 + distinct[1:] / 2
    # Between neighbouring floats the midpoint can round down onto the lower one.
    middles = np.where(middles > distinct[:-1], middles, distinct[1:])
    thresholds = np.concatenate([distinct[:1], middles])
    accepted = len(attack) - np.searchsorted(attack, thresholds)
    return thresholds, accepted, np.searchsorted(live, thresholds)


def _best_candidate(live: Scores, attack: Scores, sign: int) -> float:
    thresholds, accepted, rejected = error_counts(live, attack)
    # Whole numbers, so that equally good candidates really tie. The highest wins.
    cost = np.abs(accepted * len(live) + sign * rejected * len(attack))
    return float(thresholds[::-1][cost[::-1].argmin()])


def eer_threshold(live: Scores, attack: Scores) -> float:
    return _best_candidate(live, attack, -1)


def min_hter_threshold(live: Scores, attack: Scores) -> float:
    return _best_candidate(live, attack, 1)


def _allowed(rate: float, count: int) -> int:
    return math.floor(rate * count + 1e-9)


def far_threshold(attack: Scores, rate: float) -> float:
    """The lowest attack score that accepts at most `rate`, or just above them all."""
    highest_refused = len(attack) - _allowed(rate, len(attack)) - 1
    if highest_refused < 0:
        return float(attack[0])
    above = int(np.searchsorted(attack, attack[highest_refused], side="right"))
    return float(attack[above] if above < len(attack) else np.nextafter(attack[-1], np.inf))


def apcer_threshold(species: Iterable[Scores], rate: float) -> float:
    """The threshold at which every species has an APCER of at most `rate`."""
    return max(far_threshold(scores, rate) for scores in species)


def bpcer_threshold(live: Scores, rate: float) -> float:
    """The highest live score that rejects at most `rate`."""
    return float(live[min(_allowed(rate, len(live)), len(live) - 1)])


def eer(live: Scores, attack: Scores) -> float:
    threshold = eer_threshold(live, attack)
    return (accepted_share(attack, threshold) + rejected_share(live, threshold)) / 2


def auc(live: Scores, attack: Scores) -> float:
    """The chance that a live score beats an attack score, with ties counting half."""
    below = np.searchsorted(attack, live).sum() + np.searchsorted(attack, live, "right").sum()
    return float(below / (2 * len(live) * len(attack)))


def tpr_at_fpr(live: Scores, attack: Scores, rate: float) -> float:
    """The most live accepted while accepting at most `rate` of attacks, as CASIA-SURF reports."""
    highest_refused = attack[max(len(attack) - _allowed(rate, len(attack)) - 1, 0)]
    return accepted_share(live, float(np.nextafter(highest_refused, np.inf)))


def attack_tpr_at_fpr(live: Scores, attack: Scores, rate: float) -> float:
    """Attacks caught at the cost of `rate` of the live, by CelebA-Spoof's own rule."""
    return rejected_share(attack, float(live[max(_allowed(rate, len(live)), 1) - 1]))
