"""Evaluating several score files fairly: on the same rows, by the same rule."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unspoof.errors import UnspoofError
from unspoof.evaluation.evaluate import Evaluation, Rule, evaluate_file
from unspoof.evaluation.files import PathLike, ScoreFile, open_scores
from unspoof.evaluation.join import join
from unspoof.evaluation.paired import difference
from unspoof.evaluation.paths import BOX_COLUMNS, photo_numbers


def compare(
    files: Sequence[PathLike],
    *,
    criterion: str | None = None,
    threshold: float | None = None,
    dev: PathLike | None = None,
    by: Sequence[str] = (),
    clips: bool = False,
    species: Sequence[str] = (),
    split: str | None = None,
    live_label: str | None = None,
    reverse: Sequence[PathLike] = (),
    apart: bool = False,
    paths: bool = True,
) -> list[Evaluation]:
    """One evaluation a file, as `evaluate` gives, on the rows that the files share.

    Each one's figures also have `group`, which files compared together share, and `against`, the
    differences from the others there. `reverse` lists the files in which a low score means live.
    `apart` leaves each file its own rows. Without `paths`, those of a lone file are not kept.
    """
    if dev and len(files) > 1:
        raise UnspoofError("--dev holds one model's scores, so give one score file with it")
    given, turned = ([Path(file).resolve() for file in own] for own in (files, reverse))
    if stray := next((file for file in turned if file not in given), None):
        raise UnspoofError(f"--reverse names {stray}, which is not among the files to evaluate")
    rule = Rule(criterion, threshold, by, clips, species, split)
    together = len(files) > 1 and not apart
    columns = [*rule.slices, *["path"] * (paths or together), *BOX_COLUMNS * together]
    opened = [
        open_scores(file, dev, columns, live_label, path in turned)
        for file, path in zip(files, given, strict=True)
    ]
    groups = _grouped(opened, rule) if together else [{n: f} for n, f in enumerate(opened)]
    evaluations: dict[int, Evaluation] = {}
    for number, group in enumerate(groups):
        common = rule
        if threshold is None and len(group) > 1:
            common = replace(rule, criterion=rule.criterion_for(*(f.table for f in group.values())))
        members = {place: evaluate_file(file, common) for place, file in group.items()}
        for place, own in members.items():
            others = (other for other in members.values() if other is not own)
            own.figures.update(group=number, against=[difference(own, other) for other in others])
            evaluations[place] = replace(own, all_rows=opened[place].table.clean())
            if len(group) > 1 and "label" not in opened[place].table.columns:
                evaluations[place] = own
    return [evaluations[place] for place in range(len(files))]


def _grouped(files: list[ScoreFile], rule: Rule) -> list[dict[int, ScoreFile]]:
    """Each file joins the first group with which it has rows to be judged on."""
    numbers, groups = photo_numbers(files), list[dict[int, ScoreFile]]()
    # Files with labels go first, so that those without have some to take.
    for place in sorted(range(len(files)), key=lambda n: "label" not in files[n].table.columns):
        for group in groups:
            places = sorted([*group, place])
            if joined := join([files[n] for n in places], [numbers[n] for n in places], rule):
                group.clear()
                group.update(zip(places, joined, strict=True))
                break
        else:
            named = "path" in files[place].table.columns
            cause = "shares no rows to report with the others" if named else "has no path column"
            groups.append(
                {place: replace(files[place], notes=(f"it {cause}, so it stands apart",))}
            )
    return groups
