"""An evaluation's figures as tables of text, for the terminal and the report."""

from unspoof.data.summary import TextTable
from unspoof.evaluation.rates import Figures

RATE_HEADER = ["APCER, worst", "APCER, pooled", "BPCER", "ACER", "Accuracy", "EER"]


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


def _interval(figures: Figures, key: str) -> str:
    return " to ".join(map(percent, figures["intervals"].get(key, ())))


def rate_cells(figures: Figures) -> list[str]:
    """One row under `RATE_HEADER`."""
    counted = _counted(figures)
    return [
        percent(figures[key])
        + (f" ({counted[key]})" if key in counted and figures[key] is not None else "")
        for key in ("apcer", "apcer_pooled", "bpcer", "acer", "accuracy", "eer")
    ]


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
        [name, percent(figures[key]), counted.get(key, ""), _interval(figures, key)]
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
    if figures["robustness"]:
        cells = [[r["degradation"], r["severity"], *rate_cells(r)] for r in figures["robustness"]]
        tables.append(("Robustness", ["Degradation", "Severity", *RATE_HEADER], cells))
    return tables
