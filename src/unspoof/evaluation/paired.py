"""How two models differ on the same rows, with paired 95% intervals."""

import math

import numpy as np

from unspoof.evaluation.evaluate import Evaluation
from unspoof.evaluation.intervals import Doubles, Z, resample
from unspoof.evaluation.rates import Figures, outcomes, row_groups, row_kinds
from unspoof.evaluation.scores import Codes, Mask

_RATES = ("acer", "hter", "apcer", "apcer_pooled", "bpcer")


def difference(own: Evaluation, other: Evaluation) -> Figures:
    """Each rate of `own` less that of `other`, and the rows that `own` fixed and broke."""
    wrong, other_wrong = (outcomes(each.rows, each.threshold)[0] for each in (own, other))
    kinds, groups = row_kinds(own.rows), row_groups(own.rows)
    # Splitting each kind by the other model's outcome draws both models' errors at once.
    errors, totals = resample(2 * kinds + other_wrong, wrong, groups, 2 * int(kinds.max()) + 2)
    rows = totals[:, ::2] + totals[:, 1::2]
    drawn, other_drawn = (
        _rates(errors[:, ::2] + errors[:, 1::2], rows),
        _rates(totals[:, 1::2], rows),
    )
    least = _independent_reach(kinds, wrong, other_wrong)
    lives, attacks = (_units(groups[rows]) for rows in (kinds == 0, kinds > 0))
    units = {"bpcer": lives, "apcer": attacks, "apcer_pooled": attacks}
    differences, intervals = {}, {}
    for name in (name for name in _RATES if own.figures[name] is not None):
        differences[name] = middle = own.figures[name] - other.figures[name]
        if (count := units.get(name, min(lives, attacks))) > 1:
            ends = np.nanpercentile(drawn[name] - other_drawn[name], [2.5, 97.5])
            low, high = ((ends - middle) * _few_units_factor(count)).tolist()
            low, high = middle + min(low, -least[name]), middle + max(high, least[name])
            intervals[name] = max(low, -1.0), min(high, 1.0)
    return {
        "file": other.figures["file"],
        "differences": differences,
        "intervals": intervals,
        "fixed": int((other_wrong & ~wrong).sum()),
        "broke": int((wrong & ~other_wrong).sum()),
        "units": _units(groups),
    }


def _rates(errors: Doubles, totals: Doubles) -> dict[str, Doubles]:
    with np.errstate(invalid="ignore"):
        each, pooled = errors / totals, errors[:, 1:].sum(1) / totals[:, 1:].sum(1)
    live, worst = each[:, 0], np.fmax.reduce(each[:, 1:], axis=1, initial=np.nan)
    means = {"acer": (worst + live) / 2, "hter": (pooled + live) / 2}
    return means | {"apcer": worst, "apcer_pooled": pooled, "bpcer": live}


def _independent_reach(kinds: Codes, wrong: Mask, other_wrong: Mask) -> dict[str, float]:
    """Half of Agresti and Min's interval for independent rows, which no interval is to undercut."""

    def reach(rows: Mask) -> float:
        fixed, broke = (other_wrong & ~wrong)[rows].sum(), (wrong & ~other_wrong)[rows].sum()
        count = rows.sum() + 2
        return float(Z * math.sqrt(fixed + broke + 1 - (fixed - broke) ** 2 / count) / count)

    def worst(errors: Mask) -> Mask:
        totals = np.bincount(kinds)
        rates = np.where(totals > 0, np.bincount(kinds, errors) / totals.clip(1), -1)
        rates[0] = -1
        return np.asarray(kinds == rates.argmax())

    live, pooled = reach(kinds == 0), reach(kinds > 0)
    species = max(reach(worst(wrong)), reach(worst(other_wrong)))
    means = {"acer": math.hypot(live, species) / 2, "hter": math.hypot(live, pooled) / 2}
    return means | {"apcer": species, "apcer_pooled": pooled, "bpcer": live}


def _units(groups: Codes) -> int:
    """How many subjects, clips and lone rows there are."""
    return len(np.unique(groups[groups >= 0])) + int((groups < 0).sum())


def _few_units_factor(count: int) -> float:
    """Resampling a few units understates their spread. Student's correction, as a series."""
    free = count - 1
    student = 1 + (Z**2 + 1) / (4 * free) + (5 * Z**4 + 16 * Z**2 + 3) / (96 * free**2)
    return student * math.sqrt(count / free)
