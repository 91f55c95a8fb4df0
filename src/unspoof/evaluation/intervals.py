"""95% intervals for error rates, where frames of one subject or clip are not independent."""

import numpy as np
from numpy.typing import NDArray

from unspoof.evaluation.scores import Codes, Mask

Interval = tuple[float, float]
Doubles = NDArray[np.float64]
_DRAWS = 1000
Z = 1.959964


def wilson(errors: float, total: float) -> Interval:
    """For independent trials."""
    middle = (errors + Z**2 / 2) / (total + Z**2)
    reach = Z * (errors * (total - errors) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    return max(middle - reach, 0.0), min(middle + reach, 1.0)


def resample(kinds: Codes, wrong: Mask, groups: Codes, kind_count: int) -> tuple[Doubles, Doubles]:
    """Errors and totals of each kind of row, of shape (draws, kinds), drawing whole groups.

    A row whose group is negative stands alone.
    """
    cells, width = 2 * kinds + wrong, 2 * kind_count
    alone = groups < 0
    names, group = np.unique(groups[~alone], return_inverse=True)
    tallies = np.bincount(group * width + cells[~alone], minlength=len(names) * width)
    tallies = tallies.reshape(-1, width)
    # Groups with equal tallies are interchangeable, which keeps millions of them quick to draw.
    rng = np.random.default_rng(0)
    keys = tallies @ rng.integers(1, 2**62, width)
    _, first, repeats = np.unique(keys, return_index=True, return_counts=True)
    patterns = np.vstack([tallies[first], np.eye(width)])
    repeats = np.concatenate([repeats, np.bincount(cells[alone], minlength=width)])
    patterns, repeats = patterns[repeats > 0], repeats[repeats > 0]
    chances, total = repeats / repeats.sum(), repeats.sum()
    drawn = np.vstack([rng.multinomial(total, chances, _DRAWS // 10) @ patterns for _ in range(10)])
    return drawn[:, 1::2], drawn[:, ::2] + drawn[:, 1::2]


def percentile_interval(rates: Doubles, at_least: Interval) -> Interval:
    """The middle 95% of the draws. Widening to `at_least` keeps no errors from reading as proof."""
    low, high = np.percentile(rates[~np.isnan(rates)], [2.5, 97.5])
    return min(float(low), at_least[0]), max(float(high), at_least[1])
