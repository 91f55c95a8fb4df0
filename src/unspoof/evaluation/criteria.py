"""Rules that choose a threshold, under the names that bob gives them."""

import re
from dataclasses import dataclass
from typing import Self

from unspoof.errors import UnspoofError
from unspoof.evaluation import metrics
from unspoof.evaluation.scores import ScoreTable


@dataclass(frozen=True)
class Classes:
    """Sorted scores of the live rows, the attacks, and each species."""

    live: metrics.Scores
    attack: metrics.Scores
    species: list[metrics.Scores]

    @classmethod
    def of(cls, table: ScoreTable) -> Self:
        live, species = table["label"].is_("live"), table["species"]
        each = (table.sorted_scores(~live & species.is_(name)) for name in species.present())
        return cls(
            table.sorted_scores(live),
            table.sorted_scores(~live),
            [scores for scores in each if len(scores)],
        )

    @property
    def complete(self) -> bool:
        return len(self.live) > 0 and len(self.attack) > 0


def choose_threshold(criterion: str, classes: Classes) -> tuple[float, str | None]:
    """The threshold, and a warning where the rows are too few for the rule's target."""
    match = re.fullmatch(r"eer|min-hter|(far|bpcer|apcer)[ =:]?(\d*\.?\d+(?:e-\d+)?)?", criterion)
    if not match or (match[1] in ("apcer", "bpcer") and not match[2]):
        raise UnspoofError(
            f"unknown criterion '{criterion}': use verdict, eer, min-hter, "
            "farX (such as far0.01), bpcerN or apcerN (such as bpcer20)"
        )
    if not match[1]:
        rule = metrics.eer_threshold if criterion == "eer" else metrics.min_hter_threshold
        return rule(classes.live, classes.attack), None
    number = float(match[2] or 0.01)
    if not (number < 1 if match[1] == "far" else number > 1):
        raise UnspoofError(f"in '{criterion}', far takes a fraction, and the others an N above 1")
    rate = number if match[1] == "far" else 1 / number
    if match[1] == "apcer":
        threshold, rows = metrics.bpcer_threshold(classes.live, rate), len(classes.live)
    else:
        species = [classes.attack] if match[1] == "far" else classes.species
        threshold, rows = metrics.apcer_threshold(species, rate), min(map(len, species))
    warning = f"{rows} rows are too few to support a rate of {rate:g}"
    return threshold, warning if rows * rate < 3 else None
