"""The answer in words: which model is better, by how much, and how sure."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from unspoof.data.summary import TextTable
from unspoof.evaluation.evaluate import Evaluation
from unspoof.evaluation.rates import Figures
from unspoof.evaluation.text import RATE_NAMES, interval, percent

Group = Mapping[str, Evaluation]  # Models that were judged on the same rows, by name.
_FEW_UNITS = 10


def named_groups(evaluations: Sequence[Evaluation]) -> list[Group]:
    groups: dict[object, dict[str, Evaluation]] = defaultdict(dict)
    for name, own in zip(_names([own.path for own in evaluations]), evaluations, strict=True):
        groups[own.figures.get("group", name)][name] = own
    return list(groups.values())


def _names(files: Sequence[Path]) -> list[str]:
    """The fewest closing parts of each path that tell the models apart."""
    paths = [file.resolve().parts for file in files]
    for length in range(1, max(map(len, paths))):
        if len(set(names := ["/".join(parts[-length:]) for parts in paths])) == len(paths):
            return names
    return [f"{number}: {parts[-1]}" for number, parts in enumerate(paths, 1)]


def _main_rate(group: Group) -> str:
    figures = next(iter(group.values())).figures
    return next((key for key in ("acer", "bpcer") if figures[key] is not None), "apcer")


def ranked(group: Group) -> Group:
    key = _main_rate(group)
    return dict(sorted(group.items(), key=lambda item: item[1].figures[key] or 0))


def _against_best(group: Group) -> list[tuple[str, Figures]]:
    """The best model's differences from each other one."""
    (_, best), *rest = ranked(group).items()
    found = {pair["file"]: pair for pair in best.figures.get("against", ())}
    return [(name, found[own.figures["file"]]) for name, own in rest]


def _is_clear(pair: Figures, key: str) -> bool:
    return key in pair["intervals"] and pair["intervals"][key][1] < 0


def answer(group: Group) -> list[str]:
    """A headline, then the sentences that back it."""
    key, (name, best) = _main_rate(group), next(iter(ranked(group).items()))
    rate, figures, counts = RATE_NAMES[key], best.figures, best.figures["counts"]
    if not (pairs := _against_best(group)):
        spread = f" (95% interval {text})" if (text := interval(figures, key)) else ""
        return [
            f"{name}: {rate} is {percent(figures[key])}{spread}.",
            f"It accepts {counts['attacks_accepted']:,} of {counts['attacks']:,} attacks, and "
            f"rejects {counts['live_rejected']:,} of {counts['live']:,} live faces.",
        ]
    if close := [other for other, pair in pairs if not _is_clear(pair, key)]:
        lines = [f"These rows show no clear winner among {', '.join([name, *close])}."]
    else:
        lines = [f"{name} is better than {pairs[0][0] if len(pairs) == 1 else 'the others'}."]
    for other, pair in pairs:
        sure = "One subject or clip gives no interval, so this may be chance."
        if ends := pair["intervals"].get(key):
            chance = "unlikely to be chance" if _is_clear(pair, key) else "within chance"
            sure = f"Its 95% interval is {-100 * ends[1]:.2f} to {-100 * ends[0]:.2f}: {chance}."
        lines.append(
            f"{name} has {percent(figures[key])} {rate} and {other} has "
            f"{percent(group[other].figures[key])}, a gain of "
            f"{abs(100 * pair['differences'][key]):.2f} points. {sure} Of the same "
            f"{len(best.rows):,} rows, it fixes {pair['fixed']:,} and breaks {pair['broke']:,}."
        )
    if 1 < (units := pairs[0][1]["units"]) < _FEW_UNITS:
        lines.append(f"The rows come from only {units} subjects or clips, so intervals are rough.")
    return lines


def difference_table(group: Group) -> TextTable:
    def cell(pair: Figures, key: str) -> str:
        if key not in pair["differences"]:
            return "-"
        ends = " to ".join(f"{100 * end:+.2f}" for end in pair["intervals"].get(key, ()))
        return f"{100 * pair['differences'][key]:+.2f}" + (f" ({ends})" if ends else "")

    keys = ("acer", "apcer", "apcer_pooled", "bpcer")
    rows = [
        [name, *(cell(pair, key) for key in keys), f"{pair['fixed']:,}", f"{pair['broke']:,}"]
        for name, pair in _against_best(group)
    ]
    title = (
        f"Differences in points, with 95% intervals: {next(iter(ranked(group)))} minus the other"
    )
    return title, ["Against", *(RATE_NAMES[key] for key in keys), "Fixed", "Broke"], rows
