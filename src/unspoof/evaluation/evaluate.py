"""Evaluating a score file: a threshold from dev, applied unchanged to test."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unspoof.errors import UnspoofError
from unspoof.evaluation import metrics
from unspoof.evaluation.clips import pool_clips
from unspoof.evaluation.criteria import Classes, choose_threshold
from unspoof.evaluation.rates import Figures, error_rates
from unspoof.evaluation.scores import ScoreTable, merge_species, read_scores
from unspoof.file_names import DEV_SCORES_FILE, SPEC_FILE, TEST_SCORES_FILE

_MAX_SLICES = 2000


@dataclass(frozen=True)
class Evaluation:
    """`figures` is what `evaluate --json` prints. `rows` are the rows that it describes."""

    path: Path
    figures: Figures
    rows: ScoreTable
    all_rows: ScoreTable
    classes: Classes
    threshold: float | None  # None: counted by verdict.


def evaluate(
    scores: str | os.PathLike[str],
    *,
    criterion: str | None = None,
    threshold: float | None = None,
    dev: str | os.PathLike[str] | None = None,
    by: Sequence[str] = (),
    clips: bool = False,
    species: Sequence[str] = (),
) -> Evaluation:
    """Evaluate a score file or a run folder.

    `dev` is a separate file to choose the threshold on, `by` lists columns to slice by,
    `clips` pools frames by clip, and `species` merges species by regular expressions.
    """
    if threshold is not None and (criterion or not math.isfinite(threshold)):
        raise UnspoofError("give a criterion or a finite threshold, not both")
    path, by, notes = Path(scores), [name.strip().lower() for name in by], list[str]()

    def read(file: Path, extra: Sequence[str] = ()) -> ScoreTable:
        table = read_scores(file, [*extra, *["clip"] * clips])
        if (unlabelled := table["label"].is_("")).any():
            notes.append(f"left out {unlabelled.sum()} rows of {file.name} with no label")
            table = table.where(~unlabelled)
        table = merge_species(table, species) if species else table
        return pool_clips(table) if clips and len(table) else table

    file, run_dev = run_files(path)
    whole = read(file, by)
    split = next((s for s in ("test", "", "dev", "train") if whole["split"].is_(s).any()), None)
    if split is None:
        raise UnspoofError(f"{file} has no labelled rows")
    if others := len(whole) - whole["split"].is_(split, "dev").sum():
        notes.append(f"left out {others} rows that are in neither {split or 'test'} nor dev")
    reported = whole.where(whole["split"].is_(split))
    rows = _clean(reported)
    classes = Classes.of(rows)
    if dev_file := dev or run_dev:
        dev_rows = _clean(read(Path(dev_file)))
        marked = dev_rows["split"].is_("dev")
        dev_rows = dev_rows.where(marked) if marked.any() else dev_rows
    else:
        dev_rows = _clean(whole.where(whole["split"].is_("dev") & (split != "dev")))
    chooser = Classes.of(dev_rows) if len(dev_rows) else classes
    has_verdicts = any(rows["verdict"].present())
    default = "fixed" if threshold is not None else "verdict" if has_verdicts else "eer"
    criterion, origin = (criterion or default).lower(), None
    if criterion == "verdict" and not has_verdicts:
        raise UnspoofError(f"{file} has no verdicts: choose another criterion, such as eer")
    if criterion != "verdict" and threshold is None:
        threshold, warning = choose_threshold(criterion, chooser)
        origin = "dev" if len(dev_rows) else "self"
        notes += [warning] if warning else []
    if not len(dev_rows) and origin:
        notes.append("no separate dev rows: evaluated on itself, which flatters the model")
    elif split in ("dev", "train"):
        notes.append(f"no test rows: these are {split} rows, which flatter a model chosen on them")
    figures = {
        "file": os.fspath(scores),
        "split": split or None,
        "criterion": criterion,
        "threshold": threshold,
        "threshold_from": origin,
        **error_rates(rows, threshold),
        **_operating_points(classes, chooser),
        "operating_points_from": "dev" if len(dev_rows) else "self",
        "by": {name: slice_rates(rows, name, threshold) for name in by},
        "robustness": _robustness(reported, threshold),
        "notes": notes,
    }
    return Evaluation(path, figures, rows, _clean(whole), classes, threshold)


def slice_rates(rows: ScoreTable, column: str, threshold: float | None) -> dict[str, Figures]:
    return {name: error_rates(part, threshold) for name, part in _slices(rows, column)}


def model_threshold(evaluation: Evaluation) -> float | None:
    """The threshold in use: the chosen one, a run's own, or the lowest score called live."""
    if evaluation.threshold is not None:
        return evaluation.threshold
    if (spec := evaluation.path / SPEC_FILE).is_file():
        return float(json.loads(spec.read_text(encoding="utf-8"))["thresholds"]["live"])
    called_live = evaluation.rows.sorted_scores(evaluation.rows["verdict"].is_("live"))
    return float(called_live[0]) if len(called_live) else None


def run_files(folder: Path) -> tuple[Path, Path | None]:
    """The score file to report and any separate dev file, for a run folder or a lone file."""
    if not folder.is_dir():
        return folder, None
    dev, test = folder / DEV_SCORES_FILE, folder / TEST_SCORES_FILE
    if test.is_file():
        return test, dev if dev.is_file() else None
    if not dev.is_file():
        raise UnspoofError(f"{folder} is not a finished run: it has no {DEV_SCORES_FILE}")
    return dev, None


def _clean(table: ScoreTable) -> ScoreTable:
    return table.where(table["degradation"].is_(""))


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
