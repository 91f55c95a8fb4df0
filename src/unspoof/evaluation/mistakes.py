"""The rows that a model got most wrong."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from unspoof.evaluation.evaluate import Evaluation
from unspoof.evaluation.rates import outcomes

_MAX_A_LABEL = 6


@dataclass(frozen=True)
class Case:
    row: int
    path: str  # As the score file gives it.
    label: str
    score: str
    verdict: str


def worst_cases(evaluation: Evaluation, mistakes: bool = True) -> list[Case]:
    """Attacks with the highest scores, then live faces with the lowest, and one a clip.

    Without `mistakes`, they are the closest calls among the rows judged rightly.
    """
    rows, threshold = evaluation.rows, evaluation.threshold
    wrong, counted, _ = outcomes(rows, threshold)
    live, alone = rows["label"].is_("live"), rows["clip"].is_("")
    clips = np.where(alone, -1 - np.arange(len(rows)), rows.combined_codes("source", "clip"))

    def case(row: int) -> Case:
        score = rows.scores[row]
        verdict = rows["verdict"][row]
        if threshold is not None:
            verdict = "live" if score >= threshold else "attack"
        elif reason := rows["reason"][row]:
            verdict += f" ({reason.replace('_', ' ')})"
        label = rows["label"][row] if live[row] else rows["species"][row] or "attack"
        return Case(
            row, rows["path"][row], label, "none" if np.isnan(score) else f"{score:.3g}", verdict
        )

    cases: list[Case] = []
    for of_label, sign in ((~live, -1), (live, 1)):
        found = np.flatnonzero(of_label & counted & (wrong == mistakes))
        found = found[np.argsort(sign * rows.scores[found], kind="stable")]
        firsts = np.sort(np.unique(clips[found], return_index=True)[1])
        cases += map(case, islice(found[firsts].tolist(), _MAX_A_LABEL))
    return cases
