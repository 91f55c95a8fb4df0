"""An evaluation's figures as tables of text, for the terminal and the report."""

from unspoof.data.summary import TextTable
from unspoof.evaluation.rates import Figures

RATE_NAMES = {
    "acer": "ACER",
    "apcer": "APCER, worst",
    "apcer_pooled": "APCER, pooled",
    "bpcer": "BPCER",
    "accuracy": "Accuracy",
    "eer": "EER",
}
RATE_HEADER = list(RATE_NAMES.values())
SEVERITY_UNITS = {
    "light": "times the brightness",
    "blur": "px of blur",
    "noise": "grey levels of noise",
    "compression": "JPEG quality",
    "resolution": "times the size",
    "framing": "faces wide",
}
_FALLING = ("light", "compression", "resolution", "framing")  # Severity grows as these fall.


def percent(rate: float | None) -> str:
    if rate is None:
        return "-"
    return f"{100 * rate:.2g}%" if 0 < rate < 0.0001 else f"{rate:.2%}"


def basis(figures: Figures) -> str:
    """Which rows were counted, and how."""
    rows = f"{figures['split'] or 'all'} rows"
    if figures["threshold"] is None:
        return f"{rows}, counted by verdict"
    origin = {"dev": " on dev", "self": " on these rows", None: ""}[figures["threshold_from"]]
    return f"{rows}, at threshold {figures['threshold']:.6g} ({figures['criterion']}{origin})"


def _counted(figures: Figures) -> dict[str, str]:
    counts, worst = figures["counts"], figures["species"].get(figures["worst_species"])
    return {
        "apcer": f"{worst['accepted']:,}/{worst['attacks']:,}" if worst else "",
        "apcer_pooled": f"{counts['attacks_accepted']:,}/{counts['attacks']:,}",
        "bpcer": f"{counts['live_rejected']:,}/{counts['live']:,}",
        "apnrr": f"{counts['attacks_no_response']:,}",
        "bpnrr": f"{counts['live_no_response']:,}",
    }


def interval(figures: Figures, key: str) -> str:
    return " to ".join(map(percent, figures["intervals"].get(key, ())))


def rate_cells(figures: Figures) -> list[str]:
    """One row under `RATE_HEADER`."""
    counted = _counted(figures)
    return [
        percent(figures[key])
        + (f" ({counted[key]})" if key in counted and figures[key] is not None else "")
        for key in RATE_NAMES
    ]


def by_degradation(figures: Figures) -> dict[str, list[Figures]]:
    """Each degradation's rows, from the mildest to the worst."""
    found: dict[str, list[Figures]] = {}
    for row in figures["robustness"]:
        found.setdefault(row["degradation"], []).append(row)
    return {name: rows[::-1] if name in _FALLING else rows for name, rows in found.items()}


def _reasons(figures: Figures) -> list[tuple[str, str]]:
    return [(name.replace("_", " "), f"{n:,}") for name, n in figures["undecided"].items()]


def _robustness_table(figures: Figures) -> TextTable:
    conditions = [("clean", figures)] + [
        (f"{name}: {row['severity']} {SEVERITY_UNITS.get(name, '')}".strip(), row)
        for name, rows in by_degradation(figures).items()
        for row in rows
    ]
    cells = [
        [
            name,
            *rate_cells(row)[:4],
            f"{sum(row['undecided'].values()):,}",
            ", ".join(map(" ".join, _reasons(row))),
        ]
        for name, row in conditions
    ]
    return "Robustness", ["Photos", *RATE_HEADER[:4], "Undecided", "Reasons"], cells


def figure_tables(figures: Figures) -> list[TextTable]:
    names = {
        "apcer": f"APCER, worst species ({figures['worst_species'] or 'none'})",
        "apcer_pooled": "APCER, pooled",
        "bpcer": "BPCER",
        "acer": "ACER",
        "hter": "HTER",
        "accuracy": "Accuracy",
        "eer": "EER",
        "auc": "AUC",
        "apnrr": "No response to attacks",
        "bpnrr": "No response to live",
    }
    counted = _counted(figures)
    rows = [
        [name, percent(figures[key]), counted.get(key, ""), interval(figures, key)]
        for key, name in names.items()
    ]
    origin = "dev" if figures["operating_points_from"] == "dev" else "these rows"
    for key, name in (
        ("bpcer_at_apcer", f"BPCER at APCER {{}} on {origin}"),
        ("tpr_at_fpr", "Live TPR at FPR {}"),
        ("attack_tpr_at_fpr", "Attack TPR at FPR {}"),
    ):
        rows += [[name.format(at), percent(rate), "", ""] for at, rate in figures[key].items()]
    tables: list[TextTable] = [("", ["", "Rate", "Count", "95% interval"], rows)]
    if len(figures["species"]) > 1:
        species = [
            [
                name,
                percent(own["apcer"]),
                f"{own['accepted']:,}/{own['attacks']:,}",
                percent(own["apnrr"]),
            ]
            for name, own in figures["species"].items()
        ]
        tables.append(("By species", ["Species", "APCER", "Count", "No response"], species))
    for column, slices in figures["by"].items():
        cells = [[name or "(empty)", *rate_cells(own)] for name, own in slices.items()]
        tables.append((f"By {column}", [column, *RATE_HEADER], cells))
    if reasons := _reasons(figures):
        tables.append(("Rows with no verdict", ["Reason", "Count"], list(map(list, reasons))))
    if figures["robustness"]:
        tables.append(_robustness_table(figures))
    return tables
