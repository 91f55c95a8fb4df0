"""One self-contained HTML page that compares models."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np

from unspoof.data.summary import TextTable, data_tables
from unspoof.data.tables import open_table, parse_number
from unspoof.errors import MediaError, UnspoofError
from unspoof.evaluation import plots, text
from unspoof.evaluation.answer import Group, answer, difference_table, named_groups, ranked
from unspoof.evaluation.evaluate import Evaluation, slice_rates
from unspoof.evaluation.mistakes import worst_cases
from unspoof.evaluation.thresholds import threshold_range
from unspoof.file_names import DATA_FILE, HISTORY_FILE
from unspoof.files import atomic
from unspoof.media.images import data_url, load_photo

_TITLE = b"<title>Face anti-spoofing report</title>"
_PICTURE_SIDE = 240


def write_report(
    evaluations: Sequence[Evaluation],
    out: str | os.PathLike[str],
    *,
    samples: bool = False,
    overwrite: bool = False,
) -> None:
    """`evaluations` come from `compare`. `samples` shows the photos of the worst mistakes."""
    if Path(out).exists() and not overwrite and _TITLE not in Path(out).read_bytes():
        raise UnspoofError(
            f"{out} exists and is not an earlier report: "
            "choose another name, or replace it with --overwrite"
        )
    with matplotlib.rc_context(plots.STYLE):
        sections = [_section(ranked(group), samples) for group in named_groups(evaluations)]
    cases = [case for own in sections for _, _, found in own["mistakes"] for case in found]
    if samples and not any(picture for _, picture in cases):
        raise UnspoofError(f"--samples: none of the photos in {evaluations[0].path} can be read")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    )
    with atomic(Path(out)) as scratch:
        page = template.render(sections=sections, samples=samples)
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _section(models: Group, samples: bool) -> dict[str, Any]:
    """Everything about the models that were judged on the same rows."""
    colours = plots.model_colours(list(models))
    complete = {name: own for name, own in models.items() if own.classes.complete}
    curves = {name: own.classes for name, own in complete.items()}
    runs = {name: rows for name, own in models.items() if (rows := _history(own.path))}
    robust = {name: own.figures for name, own in models.items() if own.figures["robustness"]}
    # A run knows its training data, and a score file only its own rows.
    fullest = max(models, key=lambda name: sum(row["count"] for row in _data_counts(models[name])))
    counts = _data_counts(models[fullest])
    notes: dict[str, list[str]] = {}
    for name, own in models.items():
        for note in own.figures["notes"]:
            notes.setdefault(note, []).append(name)
    return {
        "answer": answer(models),
        "colours": colours,
        "bases": [(name, text.basis(own.figures)) for name, own in models.items()],
        "notes": [(note, names * (len(names) < len(models))) for note, names in notes.items()],
        "results": _result_tables(models),
        "mistakes": [(name, *_mistakes(own, models, samples)) for name, own in models.items()],
        "histograms": [
            (name, plots.histogram(own.classes, threshold_range(own)))
            for name, own in complete.items()
        ],
        "det": (list(curves), [("", plots.det_curves(curves, colours))] if curves else []),
        "epochs": (list(runs), plots.epochs(runs, colours) if runs else []),
        "robustness": (list(robust), plots.robustness(robust, colours) if robust else []),
        "data": (fullest, data_tables(counts), plots.distribution(counts)),
        "details": [(name, text.figure_tables(own.figures)) for name, own in models.items()],
    }


def _result_tables(models: Group) -> list[TextTable]:
    overall = [[name, *text.rate_cells(own.figures)] for name, own in models.items()]
    by_source = [
        [source or "(none)", *[name] * (len(models) > 1), *text.rate_cells(rates)]
        for name, own in models.items()
        for source, rates in slice_rates(own.rows, "source", own.threshold).items()
    ]
    by_source.sort(key=lambda row: row[0])
    header = ["Data set", *["Model"] * (len(models) > 1), *text.RATE_HEADER]
    return [
        ("Table III: results", ["Model", *text.RATE_HEADER], overall),
        *([difference_table(models)] if len(models) > 1 else []),
        ("Table IV: by data set", header, by_source),
    ]


def _mistakes(own: Evaluation, models: Group, samples: bool) -> tuple[str, list[tuple[Any, str]]]:
    counts = own.figures["counts"]
    summary = f"{counts['attacks_accepted']:,} attacks accepted and "
    summary += f"{counts['live_rejected']:,} live faces rejected."
    if not (cases := worst_cases(own)):
        summary, cases = "No mistakes. These are the closest calls.", worst_cases(own, False)
    if "path" not in own.rows.columns:
        return f"{summary} The file has no path column to name them by.", []
    # Compared models have their rows in one order, and any of their files may lead to a photo.
    return summary, [(case, _picture(case.row, models) if samples else "") for case in cases]


def _picture(row: int, models: Group) -> str:
    for own in models.values():
        folder = own.path if own.path.is_dir() else own.path.parent
        try:
            image = load_photo(
                folder / own.rows["path"][row].replace("\\", "/"), _PICTURE_SIDE
            ).image
        except MediaError:
            continue
        image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        return data_url(image)
    return ""


def _data_counts(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A run's recorded rows, and the scored ones of any split that it lacks."""
    file = evaluation.path / DATA_FILE
    recorded = json.loads(file.read_text(encoding="utf-8"))["counts"] if file.is_file() else []
    rows, columns = evaluation.all_rows, ("source", "split", "label")
    rows = rows.where(~rows["split"].is_(*{row["split"] for row in recorded}))
    _, firsts, counts = np.unique(
        rows.combined_codes(*columns), return_index=True, return_counts=True
    )
    return list(recorded) + [
        {name: rows[name][first] for name in columns} | {"count": int(count)}
        for first, count in zip(firsts, counts, strict=True)
    ]


def _history(run: Path) -> list[dict[str, float]]:
    if not (run / HISTORY_FILE).is_file():
        return []
    with open_table(run / HISTORY_FILE, "acer") as table:
        return [{key: parse_number(cell) for key, cell in row.items()} for row in table.records()]
