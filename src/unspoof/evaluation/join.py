"""Putting several score files on the same rows, with the same labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from unspoof.errors import UnspoofError
from unspoof.evaluation.criteria import Classes
from unspoof.evaluation.evaluate import Rule
from unspoof.evaluation.files import ScoreFile
from unspoof.evaluation.scores import DESCRIPTIONS, Codes, Column, Mask, ScoreTable


def join(
    files: Sequence[ScoreFile], numbers: Sequence[Codes], rule: Rule
) -> list[ScoreFile] | None:
    """Each file cut to the rows that all can be judged on, in one order; None if there are none.

    `numbers` says which photo each row shows.
    """
    count = max(int(own.max()) for own in numbers) + 1

    def photos(rows: Sequence[Mask]) -> list[Mask]:
        """For each file, the photos that have such a row, degraded ones aside."""
        return [
            np.bincount(own[mask & file.table["degradation"].is_("")], minlength=count) > 0
            for file, own, mask in zip(files, numbers, rows, strict=True)
        ]

    listed = photos([np.ones(len(own), bool) for own in numbers])
    shared = np.logical_and.reduce(listed)
    names = [n for n in (*DESCRIPTIONS, *rule.slices) if any(n in f.table.columns for f in files)]
    merged = {name: _merged(files, numbers, name, count) for name in names}
    described = ScoreTable(np.zeros(count), {name: column for name, (column, _) in merged.items()})
    disputed = {name: mask & shared for name, (_, mask) in merged.items() if (mask & shared).any()}
    if "label" in disputed and disputed["label"].sum() > shared.sum() / 2:
        raise UnspoofError(
            f"{files[-1].given} labels most shared rows the other way from {files[0].given}: "
            "check the labels and --live-label, or evaluate them --apart"
        )
    causes = {f"on whose {n} the files disagree": disputed.get(n) for n in ("label", "split")}
    unreadable = photos([file.table["verdict"].is_("error") for file in files])
    silent = photos([np.isnan(file.table.scores) for file in files])
    by_score = rule.criterion_for(*(file.table for file in files)) != "verdict"
    for file, unread, unscored in zip(files, unreadable, silent, strict=True):
        causes[f"that {file.given} found unreadable"] = unread
        causes[f"that have no score in {file.given}"] = unscored if by_score else None
    kept, notes = shared.copy(), []
    for cause, mask in causes.items():
        if mask is not None and (lost := (mask & kept).sum()):
            notes.append(f"left out of every file {lost:,} rows {cause}")
            kept &= ~mask
    usable = kept & ~described["label"].is_("")
    tested = all(file.table["split"].is_("test").any() for file in files) and not rule.split
    if not (usable & (described["split"].is_("test") if tested else True)).any():
        return None
    notes += [
        f"the files disagree on the {name} of {mask.sum():,} rows, and the first one's is used"
        for name, mask in disputed.items()
        if name not in ("label", "split")
    ]
    # Where no dev rows are shared, each may still choose its threshold on its own.
    dev = described["split"].is_("dev")
    own_dev = [] if (usable & dev).any() else [dev & own for own in listed]

    def rows_of(file: ScoreFile, own: Codes, wanted: Mask) -> ScoreTable:
        order = np.argsort(own, kind="stable")
        order = order[wanted[own[order]]]
        return file.table.where(order).with_columns(**described.where(own[order]).columns)

    devs = [rows_of(*each) for each in zip(files, numbers, own_dev, strict=False)]
    if not (devs and all(Classes.of(table).complete for table in devs)):
        own_dev, devs = [], []
    joined = []
    for place, (file, own) in enumerate(zip(files, numbers, strict=True)):
        alone = (listed[place] & ~shared & ~(own_dev[place] if own_dev else shared)).sum()
        own_notes = [f"left out {alone:,} rows that another file lacks"] if alone else []
        own_notes += ["the files share no dev rows, so each has its own"] * bool(devs and by_score)
        table, before = rows_of(file, own, kept), file.table.where(kept[own])
        if taken := [n for n in names if table[n].is_("").sum() < before[n].is_("").sum()]:
            own_notes.append(f"took {', '.join(taken)} from the other files")
        chooser = devs[place] if devs else None
        joined.append(replace(file, table=table, dev=chooser, notes=(*own_notes, *notes)))
    return joined


def _merged(
    files: Sequence[ScoreFile], numbers: Sequence[Codes], name: str, count: int
) -> tuple[Column, Mask]:
    """Each photo's first filled cell of this column, and the photos on which the files differ."""
    cells = sum((file.table[name] for file in files), Column(np.zeros(0, np.int32), [""]))
    filled = ~cells.is_("")
    photos, codes = np.concatenate(numbers)[filled], cells.codes[filled]
    first = np.zeros(count, np.int32)
    found, places = np.unique(photos, return_index=True)
    first[found] = codes[places]
    return Column(first, cells.names), np.bincount(photos, codes != first[photos], count) > 0
