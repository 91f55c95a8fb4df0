"""The report's figures, as image data URLs. Names from users' files are drawn as plain text.

Each is one panel as wide as a phone, so that its text is never shrunk. The page lays them out,
and gives their titles and the models' colours.
"""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from unspoof.data.manifest import SPLITS
from unspoof.evaluation import metrics
from unspoof.evaluation.criteria import Classes
from unspoof.evaluation.rates import Figures
from unspoof.evaluation.text import SEVERITY_UNITS, by_degradation

Panel = tuple[str, str]  # A title and an image.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "unspoof",
}
_MODEL_COLOURS = ("#009e73", "#7b3294", "#e69f00", "#56b4e9", "#cc79a7", "#000000", "#8c510a")
_LABEL_COLOURS = {"live": "#0072b2", "attack": "#d55e00", "": "#999999"}
_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_WIDTH = 3.4
_MAX_SOURCES, _MAX_NAME = 20, 14


def model_colours(names: Sequence[str]) -> dict[str, str]:
    return {name: _MODEL_COLOURS[n % len(_MODEL_COLOURS)] for n, name in enumerate(names)}


def _axes(height: float = 2.5) -> Axes:
    return Figure(figsize=(_WIDTH, height), layout="constrained").add_subplot()


def _as_url(axes: Axes) -> str:
    buffer, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _legend(axes: Axes, columns: int) -> None:
    axes.figure.legend(loc="outside upper center", ncols=columns, handlelength=1, columnspacing=1)


def distribution(counts: Sequence[Mapping[str, Any]]) -> list[Panel]:
    """Rows by data set and label, one panel a split."""
    panels = []
    for split in (*SPLITS, ""):
        totals = {(r["label"], r["source"]): r["count"] for r in counts if r["split"] == split}
        sizes = {s: sum(totals.get((k, s), 0) for k in _LABEL_COLOURS) for _, s in totals}
        if not (sources := sorted(sizes, key=lambda source: sizes[source])[-_MAX_SOURCES:]):
            continue
        axes, left = _axes(1.1 + 0.2 * len(sources)), np.zeros(len(sources))
        for label, colour in _LABEL_COLOURS.items():
            widths = [totals.get((label, source), 0) for source in sources]
            if any(widths):
                axes.barh(
                    range(len(left)), widths, 0.8, left, color=colour, label=label or "no label"
                )
            left += widths
        names = [s if len(s) <= _MAX_NAME else "…" + s[1 - _MAX_NAME :] for s in sources]
        axes.set_yticks(range(len(sources)), [name or "(none)" for name in names])
        axes.set(xlabel="rows")
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        _legend(axes, 3)
        cut = f", the {_MAX_SOURCES} largest of {len(sizes)}" * (len(sizes) > _MAX_SOURCES)
        panels.append(((split or "no split") + cut, _as_url(axes)))
    return panels


def histogram(classes: Classes, threshold: tuple[float, float] | None) -> str:
    axes = _axes(2.7)
    edges = np.histogram_bin_edges(np.concatenate([classes.live, classes.attack]), 40)
    for label, scores in (("live", classes.live), ("attack", classes.attack)):
        heights = np.histogram(scores, edges)[0]
        axes.stairs(heights, edges, fill=True, alpha=0.6, color=_LABEL_COLOURS[label], label=label)
    if threshold:
        low, high = (f"{end:.3g}" for end in threshold)
        if low == high:
            axes.axvline(threshold[1], color="black", linestyle="--", label=f"threshold {low}")
        else:
            look: dict[str, Any] = {"facecolor": "#0002", "edgecolor": "black", "linestyle": ":"}
            axes.axvspan(*threshold, label=f"threshold {low} to {high}", **look)
    axes.set(xlabel="score", ylabel="rows")
    axes.set_yscale("symlog", linthresh=1, linscale=0.3)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    _legend(axes, 2)
    return _as_url(axes)


def det_points(classes: Classes) -> tuple[metrics.Scores, metrics.Scores]:
    """APCER and BPCER, from no live face rejected to no attack accepted."""
    _, accepted, rejected = metrics.error_counts(classes.live, classes.attack)
    accepted, rejected = np.append(accepted, 0), np.append(rejected, len(classes.live))
    # A few thousand points, crowded where an error is rare, look the same as millions.
    counts = np.geomspace(1, max(len(classes.live), len(classes.attack)), 1500).astype(int)
    counts = np.append(0, counts)
    last = np.searchsorted(rejected, counts, "right") - 1
    kept = np.unique(np.concatenate([[0], last, np.searchsorted(-accepted, -counts)]))
    return accepted[kept] / len(classes.attack), rejected[kept] / len(classes.live)


def det_curves(models: Mapping[str, Classes], colours: Mapping[str, str]) -> str:
    """Both errors on normal-deviate axes, whose ends stand for none and all."""
    least = 0.25 / max(max(len(own.live), len(own.attack), 50) for own in models.values())
    deviate = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, least), 0.99)))
    axes = _axes(_WIDTH)
    for name, classes in models.items():
        apcer, bpcer = map(deviate, det_points(classes))
        axes.plot(apcer, bpcer, color=colours[name], clip_on=False)
    ticks = [0, *(tick for tick in _DET_TICKS if tick > 5 * least)]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(deviate(ticks), [f"{100 * tick:g}" for tick in ticks])
    limits = deviate([0, 1]) + np.array([-0.1, 0])
    axes.set(xlabel="APCER, pooled (%)", ylabel="BPCER (%)", xlim=limits, ylim=limits)
    axes.grid(alpha=0.3)
    return _as_url(axes)


def epochs(
    histories: Mapping[str, Sequence[Mapping[str, float]]], colours: Mapping[str, str]
) -> list[Panel]:
    panels = []
    for title in ("APCER", "BPCER", "ACER", "Accuracy"):
        axes = _axes(2)
        for name, rows in histories.items():
            rates = [100 * row[title.lower()] for row in rows]
            axes.plot([row["epoch"] for row in rows], rates, ".-", color=colours[name])
        axes.set(xlabel="epoch", ylabel=f"{title} (%)")
        axes.set_ylim(-2, 102 if title == "Accuracy" else max(axes.get_ylim()[1], 10))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panels.append((title, _as_url(axes)))
    return panels


def robustness(models: Mapping[str, Figures], colours: Mapping[str, str]) -> list[Panel]:
    """Both errors against each degradation, from the clean photos to the worst, on one scale."""
    runs = {model: by_degradation(figures) for model, figures in models.items()}
    every = [row for own in models.values() for row in (own, *own["robustness"])]
    top = max(100 * (row[key] or 0) for row in every for key in ("apcer", "bpcer"))
    panels = []
    for name in sorted({name for own in runs.values() for name in own}):
        axes = _axes(2.2)
        for model, clean in models.items():
            rows = runs[model].get(name, [])
            steps = ["clean", *(row["severity"] for row in rows)]
            for key, style in (("apcer", ".-"), ("bpcer", ".--")):
                rates = 100 * np.array([row[key] for row in (clean, *rows)], float)
                axes.plot(steps, rates, style, color=colours[model], clip_on=False)
        axes.set(xlabel=SEVERITY_UNITS.get(name, "severity"), ylabel="errors (%)")
        axes.set_ylim(0, max(1.05 * top, 1))
        panels.append((name, _as_url(axes)))
    return panels
