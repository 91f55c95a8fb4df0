"""Error rates of one set of rows, with their counts and intervals."""

from collections import Counter
from typing import Any

import numpy as np

from unspoof.evaluation import metrics
from unspoof.evaluation.intervals import Interval, percentile_interval, resample, wilson
from unspoof.evaluation.scores import Codes, Mask, ScoreTable

Figures = dict[str, Any]
UNNAMED = "unspecified"


def outcomes(table: ScoreTable, threshold: float | None) -> tuple[Mask, Mask, Mask]:
    """Which rows are judged wrongly, which count, and which have no response."""
    if threshold is None:
        accepted, silent = table["verdict"].is_("live"), ~table["verdict"].is_("live", "attack")
        counted = np.ones(len(table), bool)
    else:
        accepted, silent = table.scores >= threshold, np.isnan(table.scores)
        counted = ~silent
    return (accepted != table["label"].is_("live")) & counted, counted, silent


def row_kinds(table: ScoreTable) -> Codes:
    """Kind 0 is live, and each species follows."""
    return np.where(table["label"].is_("live"), 0, table["species"].codes.astype(np.int64) + 1)


def undecided_reasons(table: ScoreTable) -> dict[str, int]:
    """Why rows got no verdict of live or attack, the commonest reason first."""
    unreadable, reasons = table["verdict"].is_("error"), table["reason"]
    undecided = (table["verdict"].is_("undecided") | np.isnan(table.scores)) & ~unreadable
    counts = Counter({"unreadable": int(unreadable.sum())})
    for name, count in zip(reasons.names, np.bincount(reasons.codes[undecided]), strict=False):
        counts[name or "no reason given"] += int(count)
    return dict((+counts).most_common())


def error_rates(table: ScoreTable, threshold: float | None) -> Figures:
    """Rates at a threshold, or by verdict where it is None. A rate with no rows is None.

    At a threshold, rows with no score count only in the non-response rates.
    By verdict every row counts, and whatever is not called live is rejected.
    """
    live = table["label"].is_("live")
    wrong, counted, silent = outcomes(table, threshold)
    species, kinds = table["species"], row_kinds(table)
    rows, totals, errors, silences = (
        np.bincount(chosen, minlength=len(species.names) + 1)
        for chosen in (kinds, kinds[counted], kinds[wrong], kinds[silent])
    )
    by_species = {
        name or UNNAMED: {
            "apcer": _share(errors[kind], totals[kind]),
            "accepted": int(errors[kind]),
            "attacks": int(totals[kind]),
            "apnrr": _share(silences[kind], rows[kind]),
            "no_response": int(silences[kind]),
        }
        for name, kind in sorted((name, kind) for kind, name in enumerate(species.names, 1))
        if rows[kind]
    }
    scored = {name: figures for name, figures in by_species.items() if figures["attacks"]}
    worst = max(scored, key=lambda name: scored[name]["apcer"] or 0, default=None)
    apcer = scored[worst]["apcer"] if worst else None
    pooled, bpcer = _share(errors[1:].sum(), totals[1:].sum()), _share(errors[0], totals[0])
    lives, attacks = table.sorted_scores(live), table.sorted_scores(~live)
    both = len(lives) > 0 and len(attacks) > 0
    return {
        "apcer": apcer,
        "apcer_pooled": pooled,
        "bpcer": bpcer,
        "acer": _mean(apcer, bpcer),
        "hter": _mean(pooled, bpcer),
        "accuracy": _share(totals.sum() - errors.sum(), totals.sum()),
        "eer": metrics.eer(lives, attacks) if both else None,
        "auc": metrics.auc(lives, attacks) if both else None,
        "apnrr": _share(silences[1:].sum(), rows[1:].sum()),
        "bpnrr": _share(silences[0], rows[0]),
        "worst_species": worst,
        "counts": {
            "live": int(totals[0]),
            "live_rejected": int(errors[0]),
            "live_no_response": int(silences[0]),
            "attacks": int(totals[1:].sum()),
            "attacks_accepted": int(errors[1:].sum()),
            "attacks_no_response": int(silences[1:].sum()),
        },
        "species": by_species,
        "undecided": undecided_reasons(table),
        "intervals": _intervals(kinds[counted], wrong[counted], row_groups(table)[counted]),
    }


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


def _mean(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else (first + second) / 2


def row_groups(table: ScoreTable) -> Codes:
    """The subject, else the clip, else -1 for a row that stands alone."""
    by_clip = np.where(table["clip"].is_(""), -1, 2 * table.combined_codes("source", "clip"))
    by_subject = 2 * table.combined_codes("source", "subject") + 1
    return np.where(table["subject"].is_(""), by_clip, by_subject)


def _intervals(kinds: Codes, wrong: Mask, groups: Codes) -> dict[str, Interval]:
    """A class that comes from a single subject or clip gets none: nothing shows its spread."""
    has_live, has_attacks = (_varied(groups[rows]) for rows in (kinds == 0, kinds > 0))
    if not (has_live or has_attacks):
        return {}
    totals, errors = np.bincount(kinds), np.bincount(kinds, wrong)
    drawn_errors, drawn_totals = resample(kinds, wrong, groups, len(totals))
    with np.errstate(invalid="ignore"):
        rates = drawn_errors / drawn_totals
        pooled = drawn_errors[:, 1:].sum(1) / drawn_totals[:, 1:].sum(1)
    draws, floors = {}, {}
    if has_live:
        draws["bpcer"], floors["bpcer"] = rates[:, 0], wilson(errors[0], totals[0])
    if has_attacks:
        each = [wilson(*pair) for pair in zip(errors[1:], totals[1:], strict=True) if pair[1]]
        draws["apcer"] = np.fmax.reduce(rates[:, 1:], axis=1)
        floors["apcer"] = max(low for low, _ in each), max(high for _, high in each)
        draws["apcer_pooled"] = pooled
        floors["apcer_pooled"] = wilson(errors[1:].sum(), totals[1:].sum())
    if has_live and has_attacks:
        draws["acer"] = (draws["apcer"] + draws["bpcer"]) / 2
        low, high = np.mean([floors["apcer"], floors["bpcer"]], axis=0).tolist()
        floors["acer"] = low, high
    return {name: percentile_interval(draws[name], floors[name]) for name in draws}


def _varied(groups: Codes) -> bool:
    return len(groups) > 0 and bool(groups.min() < 0 or groups.min() != groups.max())
