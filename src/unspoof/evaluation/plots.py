"""The report's figures, as image data URLs. Names from users' files are drawn as plain text."""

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

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "unspoof",
}
_LABEL_COLOURS = {"live": "#0072b2", "attack": "#d55e00", "": "#999999"}
_DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8)
# Severity grows as these fall.
_FALLING = ("light", "compression", "resolution", "framing")


def _panels(count: int, columns: int, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(10 if columns > 1 else 6, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _as_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph")  # The browser draws the text, in its own fonts.
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def distribution(counts: Sequence[Mapping[str, Any]]) -> str:
    """Rows by data set and label, one panel a split."""
    splits = [split for split in (*SPLITS, "") if any(row["split"] == split for row in counts)]
    sources = sorted({row["source"] for row in counts}, reverse=True)
    totals = {(row["split"], row["label"], row["source"]): row["count"] for row in counts}
    figure, panels = _panels(len(splits), 4, 1.4 + 0.19 * len(sources))
    for axes, split in zip(panels, splits, strict=True):
        left = np.zeros(len(sources))
        for label, colour in _LABEL_COLOURS.items():
            widths = [totals.get((split, label, source), 0) for source in sources]
            axes.barh(
                range(len(sources)), widths, left=left, color=colour, label=label or "no label"
            )
            left += widths
        names = [(source or "(none)") * (axes is panels[0]) for source in sources]
        axes.set_yticks(range(len(sources)), names)
        axes.set(title=split or "no split", xlabel="rows")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return _as_url(figure)


def histograms(models: Mapping[str, tuple[Classes, float | None]]) -> str:
    figure, panels = _panels(len(models), 2)
    for axes, (name, (classes, threshold)) in zip(panels, models.items(), strict=True):
        edges = np.histogram_bin_edges(np.concatenate([classes.live, classes.attack]), 50)
        for label, scores in (("live", classes.live), ("attack", classes.attack)):
            heights = np.histogram(scores, edges)[0]
            axes.stairs(
                heights, edges, fill=True, alpha=0.6, color=_LABEL_COLOURS[label], label=label
            )
        if threshold is not None:
            axes.axvline(
                threshold, color="black", linestyle="--", label=f"threshold {threshold:.3g}"
            )
        axes.set(title=name, xlabel="score", ylabel="rows")
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.legend()
    return _as_url(figure)


def det_curves(models: Mapping[str, Classes]) -> str:
    """Both errors on normal-deviate axes."""
    deviate = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 3e-4), 0.999)))
    figure, (axes,) = _panels(1, 1, 5)
    for classes in models.values():
        _, accepted, rejected = metrics.error_counts(classes.live, classes.attack)
        # A few thousand points, crowded where an error is rare, look the same as millions.
        counts = np.geomspace(1, max(len(classes.live), len(classes.attack)), 1500).astype(int)
        near = [np.searchsorted(rejected, counts), np.searchsorted(-accepted, -counts)]
        kept = np.unique(np.concatenate([[0], *near]).clip(max=len(accepted) - 1))
        apcer, bpcer = accepted[kept] / len(classes.attack), rejected[kept] / len(classes.live)
        axes.plot(deviate(apcer), deviate(bpcer))
    axes.legend(axes.lines, models)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(deviate(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS])
    limits = deviate([0, 0.8]) + np.array([-0.05, 0])
    axes.set(xlabel="APCER, pooled (%)", ylabel="BPCER (%)", xlim=limits, ylim=limits)
    axes.grid(alpha=0.3)
    return _as_url(figure)


def epochs(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> str:
    titles = {"apcer": "APCER", "bpcer": "BPCER", "acer": "ACER", "accuracy": "Accuracy"}
    figure, panels = _panels(len(titles), 2)
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for rows in histories.values():
            axes.plot([row["epoch"] for row in rows], [100 * row[key] for row in rows], marker=".")
        axes.set(xlabel="epoch", ylabel=f"{title} (%)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(panels[0].lines, histories, loc="outside upper center", ncols=4)
    return _as_url(figure)


def robustness(models: Mapping[str, Figures]) -> str:
    """Both errors against each degradation, from the clean photos to the worst."""
    names = sorted({row["degradation"] for own in models.values() for row in own["robustness"]})
    figure, panels = _panels(len(names), 3)
    lines = {}
    for axes, name in zip(panels, names, strict=True):
        for number, (model, clean) in enumerate(models.items()):
            rows = [row for row in clean["robustness"] if row["degradation"] == name]
            rows = rows[::-1] if name in _FALLING else rows
            steps = ["none", *(row["severity"] for row in rows)]
            for key, title, style in (("apcer", "APCER", "-"), ("bpcer", "BPCER", "--")):
                rates = 100 * np.array([row[key] for row in (clean, *rows)], float)
                (lines[f"{model}: {title}"],) = axes.plot(steps, rates, f"C{number % 10}.{style}")
        axes.set(title=name, ylabel="errors (%)")
        axes.set_ylim(bottom=0)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=4)
    return _as_url(figure)
