"""One self-contained HTML page that compares models."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np

from unspoof.data.manifest import LABELS, Sample, read_manifest
from unspoof.data.summary import TextTable, data_tables
from unspoof.data.tables import open_table, parse_number
from unspoof.errors import MediaError, UnspoofError
from unspoof.evaluation import plots, text
from unspoof.evaluation.evaluate import Evaluation, model_threshold, run_files, slice_rates
from unspoof.file_names import DATA_FILE, HISTORY_FILE
from unspoof.files import atomic
from unspoof.media.images import data_url, load_photo

_SAMPLES_A_LABEL = 6
_TITLE = b"<title>Face anti-spoofing report</title>"


def write_report(
    evaluations: Sequence[Evaluation],
    out: str | os.PathLike[str],
    *,
    samples: bool = False,
    overwrite: bool = False,
) -> None:
    """`samples` puts faces from the first file's rows into the page."""
    if Path(out).exists() and not overwrite and _TITLE not in Path(out).read_bytes():
        raise UnspoofError(
            f"{out} exists and is not an earlier report: "
            "choose another name, or replace it with --overwrite"
        )
    models = dict(zip(_names(evaluations), evaluations, strict=True))
    figures = {name: own.figures for name, own in models.items()}
    counts = _data_counts(evaluations[0])
    with matplotlib.rc_context(plots.STYLE):
        pictures = _pictures(models, counts)
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    )
    page = template.render(
        models=[
            (name, text.basis(own), own["notes"], text.figure_tables(own))
            for name, own in figures.items()
        ],
        results=_result_tables(models),
        data=data_tables(counts),
        pictures=pictures,
        samples=_samples(evaluations[0]) if samples else [],
    )
    with atomic(Path(out)) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _names(evaluations: Sequence[Evaluation]) -> list[str]:
    """The fewest closing parts of each path that tell the models apart."""
    paths = [own.path.resolve().parts for own in evaluations]
    for length in range(1, max(map(len, paths))):
        if len(set(names := ["/".join(parts[-length:]) for parts in paths])) == len(paths):
            return names
    return [f"{number}: {parts[-1]}" for number, parts in enumerate(paths, 1)]


def _result_tables(models: dict[str, Evaluation]) -> list[TextTable]:
    overall = [[name, *text.rate_cells(own.figures)] for name, own in models.items()]
    by_source = [
        [source or "(none)", name, *text.rate_cells(rates)]
        for name, own in models.items()
        for source, rates in slice_rates(own.rows, "source", own.threshold).items()
    ]
    by_source.sort(key=lambda row: row[0])
    return [
        ("Table III: the models compared", ["Model", *text.RATE_HEADER], overall),
        ("Table IV: by data set", ["Data set", "Model", *text.RATE_HEADER], by_source),
    ]


def _pictures(models: dict[str, Evaluation], counts: list[dict[str, Any]]) -> dict[str, str]:
    pictures = {"distribution": plots.distribution(counts)}
    if complete := {name: own for name, own in models.items() if own.classes.complete}:
        pictures["histograms"] = plots.histograms(
            {name: (own.classes, model_threshold(own)) for name, own in complete.items()}
        )
        pictures["det"] = plots.det_curves({name: own.classes for name, own in complete.items()})
    if runs := {name: rows for name, own in models.items() if (rows := _history(own.path))}:
        pictures["epochs"] = plots.epochs(runs)
    if robust := {name: own.figures for name, own in models.items() if own.figures["robustness"]}:
        pictures["robustness"] = plots.robustness(robust)
    return pictures


def _data_counts(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A run knows its training data; a score file knows only its own rows."""
    if (file := evaluation.path / DATA_FILE).is_file():
        return list(json.loads(file.read_text(encoding="utf-8"))["counts"])
    rows, columns = evaluation.all_rows, ("source", "split", "label")
    _, firsts, counts = np.unique(
        rows.combined_codes(*columns), return_index=True, return_counts=True
    )
    found = rows.where(firsts)
    return [
        {name: found[name].names[found[name].codes[row]] for name in columns}
        | {"count": int(count)}
        for row, count in enumerate(counts)
    ]


def _history(run: Path) -> list[dict[str, float]]:
    if not (run / HISTORY_FILE).is_file():
        return []
    with open_table(run / HISTORY_FILE, "acer") as table:
        return [{key: parse_number(cell) for key, cell in row.items()} for row in table.records()]


def _samples(evaluation: Evaluation) -> list[tuple[str, str]]:
    rows = read_manifest(run_files(evaluation.path)[0])
    chosen: list[Sample] = []
    for label in LABELS:
        own = [row for row in rows if row.label == label]
        chosen += own[:: max(len(own) // _SAMPLES_A_LABEL, 1)][:_SAMPLES_A_LABEL]
    grid = []
    for row in chosen:
        try:
            image = load_photo(row.path, 240).image
        except MediaError:
            continue
        image.thumbnail((240, 240))
        grid.append((" ".join(filter(None, (row.label, row.species, row.source))), data_url(image)))
    if not grid:
        raise UnspoofError(f"none of the photos that {evaluation.path} names can be read")
    return grid
