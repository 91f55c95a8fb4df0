"""One page on an adaptation, for someone who must decide whether to use it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template

from unspoof.calibration.outcome import Adaptation, Errors, chance_of_luck
from unspoof.errors import UnspoofError
from unspoof.evaluation.intervals import wilson
from unspoof.files import atomic

_MARK = b"<title>Adapting to a camera</title>"
_MAX_NAMED = 20
_KINDS = {
    "Live people turned away": ("live_rejected", "live"),
    "Real attacks let in": ("attacks_accepted", "attacks"),
    "Drawn attacks let in": ("drawn_accepted", "drawn"),
}


def claim_report(file: Path, model: Path) -> None:
    """Refuse, before any work, a name that cannot be the report's."""
    if file.resolve() == model.resolve() or (
        file.exists() and (file.is_dir() or _MARK not in file.read_bytes())
    ):
        raise UnspoofError(f"{file} is taken, and not by an earlier report: choose another name")


def error_rows(before: Errors, after: Errors) -> list[list[str]]:
    """For each kind of error: its name, and the count before and after."""
    return [
        [kind, *(_count(getattr(own, wrong), getattr(own, total)) for own in (before, after))]
        for kind, (wrong, total) in _KINDS.items()
    ]


def write_report(done: Adaptation, file: Path) -> None:
    """The page holds no photo, and names only the files that got worse."""
    causes = [
        (c.reason.replace("_", " ").capitalize(), c.count, c.advice) for c in done.diagnosis.causes
    ]
    errors = ""
    if done.before and done.after:
        rows = error_rows(done.before, done.after)
        for row, (wrong, total) in zip(rows, _KINDS.values(), strict=True):
            row.append(_range(getattr(done.after, wrong), getattr(done.after, total)))
        errors = _table(("", "Before", "After", "Likely rate after"), rows)
    broken = Counter(Path(change.path).name for change in done.changes if not change.fixed)
    names = [
        f"{name} ({n} frames)" if n > 1 else name for name, n in broken.most_common(_MAX_NAMED)
    ]
    page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        tone="good" if done.recommended else "poor",
        headline="Use the new model" if done.recommended else "Keep the current model",
        conclusion=escape(done.conclusion),
        errors=errors,
        diagnosis=escape(str(done.diagnosis)),
        causes=_table(("Cause", "Photos", "What to do"), causes) if causes else "",
        fixed=_list([*_tally(done, True), *map(str, done.gates)]),
        broke=_list([*_tally(done, False), *([f"Files: {', '.join(names)}."] if names else [])]),
        sure=_list([*_certainty(done), *done.notes]),
    )
    with atomic(file) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _tally(done: Adaptation, fixed: bool) -> list[str]:
    if done.after is None:
        return ["Not measured."]
    counts = Counter(change.live for change in done.changes if change.fixed == fixed)
    fates = {True: "now let in", False: "now turned away"}
    return [
        f"{'Live photos' if live else 'Attacks'} {fates[live == fixed]}: {count}."
        for live, count in counts.most_common()
    ] or ["None of the photos."]


def _certainty(done: Adaptation) -> list[str]:
    lines = []
    if done.changes:
        luck, scenes = chance_of_luck(done.changes), len({c.scene for c in done.changes})
        strength = "Strong" if luck <= 0.01 else "Fair" if luck <= 0.1 else "Weak"
        often = f"{luck:.0%}" if luck >= 0.01 else "under 1%"
        lines.append(
            f"{strength} evidence. Scenes in which an answer changed: {scenes}. "
            f"Luck alone would do as well {often} of the time."
        )
    if done.after:
        lines.append(
            "Each photo was judged by a fit that had not seen it. The likely rates are 95% "
            "intervals that take the photos as independent, so alike ones make them too narrow."
        )
    if not done.diagnosis.attacks:
        lines.append(
            "No real attack was tried, only ones drawn on the live photos. Hold a phone and a "
            "print up to this camera before relying on it."
        )
    return lines


def _count(wrong: int, total: int) -> str:
    return f"{wrong} of {total}" if total else "not measured"


def _range(wrong: int, total: int) -> str:
    return "{:.0%} to {:.0%}".format(*wilson(wrong, total)) if total else ""


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in lines) + "</ul>"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"
