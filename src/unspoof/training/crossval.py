"""Leave-one-out training and testing: the call behind `unspoof crossval`."""

import json
import logging
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.data.tables import write_table
from unspoof.errors import UnspoofError, require
from unspoof.evaluation.evaluate import evaluate
from unspoof.file_names import CONFIG_FILE, CROSSVAL_FILE, RESULTS_FILE, TEST_SCORES_FILE
from unspoof.files import atomic
from unspoof.scoring.score import score
from unspoof.training.api import PathLike, Setting, train

RATES = ("hter", "apcer", "bpcer", "auc", "tpr_at_1_percent_fpr", "hter_at_test_threshold")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CrossValidation:
    """Rates are fractions, and None where a fold lacks a class. `RATES` names them."""

    folds: list[dict[str, Any]]
    mean: dict[str, float | None]
    std: dict[str, float | None]


def crossval(
    manifest: PathLike,
    out: PathLike,
    /,
    by: str = "source",
    only: Sequence[str] = (),
    clips: bool = False,
    preset: str = "default",
    init: PathLike | None = None,
    **settings: Setting,
) -> CrossValidation:
    """Leave out each value of the column `by` in turn, or those in `only`. Run again to resume.

    `clips` pools each clip's frames before the rates. The rest is as for `train`.
    """
    require("train", "Cross-validation")
    from unspoof.training.datasets.folds import leave_one_out
    from unspoof.training.engine.run_folder import is_first_process, make_once

    if preset in ("face-finder", "landmarks"):
        raise UnspoofError(f"crossval measures a classifier, which the {preset} preset is not")
    samples, folder, by = read_manifest(manifest), Path(out), by.strip().lower()
    if clips and not any(sample.clip for sample in samples):
        raise UnspoofError(f"{manifest} has no 'clip' column")
    folds = leave_one_out(samples, by, only)
    names, results = _claim(folder, by, list(folds)), []
    for number, (value, rows) in enumerate(folds.items(), 1):
        log.info("fold %d of %d: leaving out %r", number, len(folds), value)
        run, file = folder / names[value], folder / f"{names[value]}.fold.csv"
        if is_first_process():
            write_manifest(rows, file)
        train(file, run, preset, init, **settings)
        make_once(run / TEST_SCORES_FILE, lambda: _score(file, run, rows))  # noqa: B023
        results.append({"fold": value, "run": str(run), **_figures(run, clips)})
    summary = _summarised(results)
    columns = ["fold", *RATES, "live", "attacks", "no_score"]
    table = [*results, summary.mean | {"fold": "mean"}, summary.std | {"fold": "std"}]
    cells = (["" if row.get(key) is None else str(row[key]) for key in columns] for row in table)
    write_table(folder / RESULTS_FILE, columns, cells)
    return summary


def _claim(folder: Path, by: str, values: Sequence[str]) -> dict[str, str]:
    """Start the folder, or make sure that it is this column's. Gives each value's run a name."""
    file, names = folder / CROSSVAL_FILE, dict[str, str]()
    if file.is_file():
        saved = json.loads(file.read_text(encoding="utf-8"))
        if saved["by"] != by:
            raise UnspoofError(f"{folder} holds folds by {saved['by']}: choose another folder")
        names = saved["runs"]
    elif folder.is_file() or any(folder.glob("[!.]*")):
        raise UnspoofError(f"{folder} is not empty and holds no folds: choose another folder")
    for value in (value for value in values if value not in names):
        name = "without-" + re.sub(r"\W+", "-", value.lower())[:60]
        names[value] = name + f"_{len(names)}" * (name in names.values())
    with atomic(file) as scratch:
        scratch.write_text(json.dumps({"by": by, "runs": names}, indent=2) + "\n", encoding="utf-8")
    return names


def _score(manifest: Path, run: Path, rows: Sequence[Sample]) -> None:
    """Faces are found as they were for the run's dev rows."""
    trusted = not json.loads((run / CONFIG_FILE).read_text(encoding="utf-8"))["gates"]
    boxes = trusted and any(row.box for row in rows if row.split == "test")
    score(manifest, run / TEST_SCORES_FILE, model=run, splits=["test"], boxes=boxes)


def _figures(run: Path, clips: bool) -> dict[str, Any]:
    figures = evaluate(run, criterion="eer", clips=clips).figures
    counts = figures["counts"]
    return {
        "hter": figures["hter"],
        "apcer": figures["apcer_pooled"],
        "bpcer": figures["bpcer"],
        "auc": figures["auc"],
        "tpr_at_1_percent_fpr": figures["tpr_at_fpr"].get("0.01"),
        "hter_at_test_threshold": figures["eer"],
        "threshold": figures["threshold"],
        "live": counts["live"],
        "attacks": counts["attacks"],
        "no_score": counts["live_no_response"] + counts["attacks_no_response"],
    }


def _summarised(folds: list[dict[str, Any]]) -> CrossValidation:
    known = {key: [fold[key] for fold in folds if fold[key] is not None] for key in RATES}
    mean, std = (
        {key: measure(rates) if rates else None for key, rates in known.items()}
        for measure in (statistics.fmean, statistics.pstdev)
    )
    return CrossValidation(folds, mean, std)
