"""What `evaluate` is given: a score file, or a run folder with its dev and test scores."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unspoof.errors import UnspoofError
from unspoof.evaluation.scores import Column, ScoreTable, read_scores
from unspoof.file_names import DEV_SCORES_FILE, TEST_SCORES_FILE

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class ScoreFile:
    given: str
    table: ScoreTable
    dev: ScoreTable | None = None  # Rows to choose the threshold on, in place of the table's own.
    notes: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """What its rows' paths are relative to."""
        path = Path(self.given)
        return (path if path.is_dir() else path.parent).resolve()


def open_scores(
    scores: PathLike,
    dev: PathLike | None = None,
    columns: Sequence[str] = (),
    live_label: str | None = None,
    reverse: bool = False,
) -> ScoreFile:
    def read(file: Path) -> ScoreTable:
        return read_scores(file, columns, live_label)

    path = Path(scores)
    if not path.is_dir():
        table = read(path)
    elif parts := [
        read(f) for f in (path / DEV_SCORES_FILE, path / TEST_SCORES_FILE) if f.exists()
    ]:
        table = parts[-1]
        if len(parts) > 1:
            marked = parts[0].with_columns(split=Column(np.zeros(len(parts[0]), np.int32), ["dev"]))
            table = table.where(~table["split"].is_("dev")) + marked
    else:
        raise UnspoofError(f"{path} is not a finished run: it has no {DEV_SCORES_FILE}")
    tables = [table]
    if dev:
        rows = read(Path(dev))
        if "label" not in rows.columns:
            raise UnspoofError(f"{dev} has no 'label' column")
        tables.append(rows.where(is_dev) if (is_dev := rows["split"].is_("dev")).any() else rows)
    if reverse:
        chances = not any(((t.scores < 0) | (t.scores > 1)).any() for t in tables)
        tables = [ScoreTable(chances - own.scores, own.columns) for own in tables]
    return ScoreFile(os.fspath(scores), tables[0], tables[1] if dev else None)
