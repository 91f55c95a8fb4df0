"""The metrics against slow, literal versions of their definitions."""

from fractions import Fraction

import numpy as np
import pytest

from unspoof.evaluation import metrics


def cases():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        digits = rng.integers(0, 3)  # Few digits make ties.
        yield tuple(np.sort(rng.normal(m, 1, rng.integers(1, 40)).round(digits)) for m in (1, 0))


def errors(live, attack, threshold):
    accepted, rejected = int((attack >= threshold).sum()), int((live < threshold).sum())
    return Fraction(accepted, len(attack)), Fraction(rejected, len(live))


@pytest.mark.parametrize(
    ("rule", "cost"),
    [
        (metrics.eer_threshold, lambda a, b: abs(a - b)),
        (metrics.min_hter_threshold, lambda a, b: a + b),
    ],
)
def test_the_highest_of_the_best_candidates_wins(rule, cost):
    for live, attack in cases():
        distinct = np.unique([*live, *attack])
        candidates = [distinct[0], *(distinct[1:] + distinct[:-1]) / 2]
        best = min(candidates, key=lambda t: (cost(*errors(live, attack, t)), -t))
        assert rule(live, attack) == pytest.approx(best)


@pytest.mark.parametrize("rate", [Fraction(1, 100), Fraction(1, 10), Fraction(3, 10)])
def test_target_rules(rate):
    for live, attack in cases():
        meeting = [t for t in attack if errors(live, attack, t)[0] <= rate]
        lowest = min(meeting, default=np.nextafter(attack[-1], np.inf))
        assert metrics.far_threshold(attack, float(rate)) == lowest
        highest = max(t for t in live if errors(live, attack, t)[1] <= rate)
        assert metrics.bpcer_threshold(live, float(rate)) == highest
        points = [errors(live, attack, t) for t in (*live, np.inf)]
        best = max(1 - bpcer for apcer, bpcer in points if apcer <= rate)
        assert metrics.tpr_at_fpr(live, attack, float(rate)) == pytest.approx(best)


def test_auc_counts_ties_as_half():
    for live, attack in cases():
        wins = (np.sign(live[:, None] - attack) + 1) / 2
        assert metrics.auc(live, attack) == pytest.approx(wins.mean())


def test_celeba_spoofs_rule_counts_attacks_strictly_past_the_kth_live_score():
    live, attack = np.arange(100) / 100, np.array([-1, 0.01, 0.02, 0.03])
    assert metrics.attack_tpr_at_fpr(live, attack, 0.03) == 0.5
    assert metrics.attack_tpr_at_fpr(live, attack, 0.001) == 0.25


def test_neighbouring_floats_are_told_apart():
    assert metrics.eer(np.array([np.nextafter(1.0, 2)]), np.array([1.0])) == 0
