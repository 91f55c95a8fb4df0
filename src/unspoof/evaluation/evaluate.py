"""Evaluating a score file: a threshold from dev, applied unchanged to test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unspoof.data.manifest import parse_split
from unspoof.errors import UnspoofError
from unspoof.evaluation import metrics
from unspoof.evaluation.clips import pool_clips
from unspoof.evaluation.criteria import Classes, choose_threshold
from unspoof.evaluation.files import PathLike, ScoreFile, open_scores
from unspoof.evaluation.rates import Figures, error_rates
from unspoof.evaluation.scores import Mask, ScoreTable, merge_species

_MAX_SLICES = 2000
_REVERSED_AUC = 0.45


@dataclass(frozen=True)
class Evaluation:
    """`figures` is what `evaluate --json` prints. `rows` are the rows that it describes."""

    path: Path
    figures: Figures
    rows: ScoreTable
    all_rows: ScoreTable
    classes: Classes
    threshold: float | None  # None: counted by verdict.


@dataclass(frozen=True)
class Rule:
    """Which rows count, and how. `evaluate` describes each setting."""

    criterion: str | None = None
    threshold: float | None = None
    by: Sequence[str] = ()
    clips: bool = False
    species: Sequence[str] = ()
    split: str | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and (self.criterion or not math.isfinite(self.threshold)):
            raise UnspoofError("give a criterion or a finite threshold, not both")

    @property
    def slices(self) -> list[str]:
        return [name.strip().lower() for name in self.by]

    def criterion_for(self, *tables: ScoreTable) -> str:
        by_verdict = all(any(table["verdict"].present()) for table in tables)
        default = "fixed" if self.threshold is not None else "verdict" if by_verdict else "eer"
        return (self.criterion or default).lower()

    def reported(self, table: ScoreTable) -> tuple[str, Mask]:
        """The split to report and its rows. The name is empty where that is not one split."""
        splits = table["split"]
        if self.split == "all":
            return "", np.ones(len(table), bool)
        if self.split:
            try:
                return (name := parse_split(self.split)), splits.is_(name)
            except ValueError:
                raise UnspoofError(f"split is train, dev, test or all, not {self.split}") from None
        present = splits.present()
        for name in ("test", ""):
            if name in present:
                return name, splits.is_(name)
        return present[0] if len(present) == 1 else "", np.ones(len(table), bool)


def evaluate(
    scores: PathLike,
    *,
    criterion: str | None = None,
    threshold: float | None = None,
    dev: PathLike | None = None,
    by: Sequence[str] = (),
    clips: bool = False,
    species: Sequence[str] = (),
    split: str | None = None,
    live_label: str | None = None,
    reverse: bool = False,
) -> Evaluation:
    """Evaluate a score file or a run folder.

    `dev` is a separate file to choose the threshold on, `by` lists columns to slice by,
    `clips` pools frames by clip, and `species` merges species by regular expressions.
    `split` names the rows to report, or is "all". `live_label` is the number that means live,
    and `reverse` says that a low score does.
    """
    rule = Rule(criterion, threshold, by, clips, species, split)
    return evaluate_file(open_scores(scores, dev, rule.slices, live_label, reverse), rule)


def evaluate_file(file: ScoreFile, rule: Rule) -> Evaluation:
    for name in ("label", *rule.slices, *["clip"] * rule.clips):
        if name not in file.table.columns:
            raise UnspoofError(" ".join([f"{file.given} has no '{name}' column.", *file.notes]))
    whole, notes = _prepared(file.table, rule), list(file.notes)
    split, chosen = rule.reported(whole)
    reported = whole.where(chosen)
    if not len(rows := reported.clean()):
        raise UnspoofError(f"{file.given} has no labelled {split + ' ' if split else ''}rows")
    own_dev = whole["split"].is_("dev") & (split != "dev")
    dev_rows = (whole.where(own_dev) if file.dev is None else _prepared(file.dev, rule)).clean()
    classes = Classes.of(rows)
    chooser = Classes.of(dev_rows) if len(dev_rows) else classes
    criterion, threshold, origin = rule.criterion_for(rows), rule.threshold, None
    if criterion == "verdict" and not any(rows["verdict"].present()):
        raise UnspoofError(f"{file.given} has no verdicts: choose another criterion, such as eer")
    if unlabelled := file.table.clean()["label"].is_("").sum():
        notes.append(f"left out {unlabelled:,} rows with no label")
    if others := len(whole.where(~chosen & ~whole["split"].is_("dev")).clean()):
        notes.append(f"left out {others:,} rows of other splits: --split all counts every row")
    if criterion != "verdict" and threshold is None:
        if not chooser.complete:
            raise UnspoofError(
                f"choosing a threshold takes scores of both live and attack rows, and the "
                f"{'dev ' * bool(len(dev_rows))}rows of {file.given} have {len(chooser.live)} and "
                f"{len(chooser.attack)}{''.join(f'; {note}' for note in notes)}. Give --threshold"
            )
        threshold, warning = choose_threshold(criterion, chooser)
        origin = "dev" if len(dev_rows) else "self"
        notes += [warning] if warning else []
    rates = error_rates(rows, threshold)
    figures = {
        "file": file.given,
        "split": split or None,
        "criterion": criterion,
        "threshold": threshold,
        "threshold_from": origin,
        **rates,
        **_operating_points(classes, chooser),
        "operating_points_from": "dev" if len(dev_rows) else "self",
        "by": {name: slice_rates(rows, name, threshold) for name in rule.slices},
        "robustness": _robustness(reported, threshold),
        "notes": [*notes, *_cautions(file.given, rows, rates, threshold, origin)],
    }
    return Evaluation(Path(file.given), figures, rows, file.table.clean(), classes, threshold)


def _prepared(table: ScoreTable, rule: Rule) -> ScoreTable:
    table = table.where(~table["label"].is_(""))
    table = merge_species(table, rule.species) if rule.species else table
    return pool_clips(table) if rule.clips and len(table) else table


def _cautions(
    name: str, rows: ScoreTable, rates: Figures, threshold: float | None, origin: str | None
) -> Iterator[str]:
    if origin == "self":
        yield "no separate dev rows: evaluated on itself, which flatters the model"
    elif seen := [split for split in ("train", "dev") if rows["split"].is_(split).any()]:
        yield f"these include {' and '.join(seen)} rows, which flatter a model fitted on them"
    if rates["auc"] is not None and rates["auc"] < _REVERSED_AUC:
        yield (
            f"the AUC is {rates['auc']:.0%}, worse than chance, so the scores or the labels look "
            f"reversed: if a low score means live, add --reverse {name}"
        )
    if (unreadable := rows["verdict"].is_("error")).any():
        lives = (unreadable & rows["label"].is_("live")).sum()
        counts = f"{unreadable.sum():,} files were unreadable ({lives:,} of them live)"
        if threshold is not None:
            yield f"{counts}, and are left out"
        else:
            acer = error_rates(rows.where(~unreadable), None)["acer"]
            rest = "" if acer is None else f"; without them ACER is {acer:.2%}"
            yield f"{counts}, and count as live faces rejected or attacks caught{rest}"
    if threshold is not None and (silent := (np.isnan(rows.scores) & ~unreadable).sum()):
        yield f"{silent:,} rows have no score, and are left out"


def slice_rates(rows: ScoreTable, column: str, threshold: float | None) -> dict[str, Figures]:
    return {name: error_rates(part, threshold) for name, part in _slices(rows, column)}


def _slices(rows: ScoreTable, name: str) -> Iterator[tuple[str, ScoreTable]]:
    column = rows[name]
    if len(values := column.present()) > _MAX_SLICES:
        raise UnspoofError(f"'{name}' has {len(values)} values; the limit is {_MAX_SLICES}")
    order = np.argsort(column.codes, kind="stable")
    ends = np.cumsum(np.bincount(column.codes, minlength=len(column.names)))
    places = dict(zip(column.names, np.split(order, ends[:-1]), strict=True))
    return ((value, rows.where(places[value])) for value in values)


def _robustness(rows: ScoreTable, threshold: float | None) -> list[Figures]:
    return [
        {"degradation": name, "severity": severity, **error_rates(part, threshold)}
        for name, degraded in _slices(rows.where(~rows["degradation"].is_("")), "degradation")
        for severity, part in _slices(degraded, "severity")
    ]


def _operating_points(classes: Classes, chooser: Classes) -> Figures:
    """BPCER at an APCER fixed on dev, and points on the reported rows' own ROC curve."""
    points: Figures = {"bpcer_at_apcer": {}, "tpr_at_fpr": {}, "attack_tpr_at_fpr": {}}
    if classes.complete and chooser.complete:
        live, attack = classes.live, classes.attack
        for rate in (0.1, 0.05, 0.01):
            threshold = metrics.apcer_threshold(chooser.species, rate)
            points["bpcer_at_apcer"][f"{rate:g}"] = metrics.rejected_share(live, threshold)
        for rate in (0.01, 0.001, 0.0001):
            points["tpr_at_fpr"][f"{rate:g}"] = metrics.tpr_at_fpr(live, attack, rate)
        for rate in (0.01, 0.005, 0.001):
            points["attack_tpr_at_fpr"][f"{rate:g}"] = metrics.attack_tpr_at_fpr(live, attack, rate)
    return points
