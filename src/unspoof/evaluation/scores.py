"""Score files: ours, any other tool's with the same columns, and bob's."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unspoof.data.manifest import LABELS, parse_split
from unspoof.data.tables import Table, open_table, parse_choice, parse_number, unescape
from unspoof.errors import UnspoofError

VERDICTS = ("live", "attack", "undecided", "error")
DESCRIPTIONS = ("label", "split", "species", "subject", "source", "clip")  # Of a photo.
_ANSWERS = ("verdict", "reason", "model")
CONDITION = ("degradation", "severity")
_BOB_NAMES = {"label": "is_bonafide", "species": "attack_type", "subject": "claimed_id"}
_BOB_NAMES["path"] = "test_label"
_NO_SCORE = ("", "na", "n/a", "#n/a", "null", "none")
_CHUNK = 500

Mask = NDArray[np.bool_]
Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Column:
    """Text cells, as indexes into their distinct values."""

    codes: NDArray[np.int32]
    names: list[str]

    def is_(self, *names: str) -> Mask:
        return np.array([name in names for name in self.names], bool)[self.codes]

    def renamed(self, rename: Callable[[str], str]) -> "Column":
        """Values that come out the same are merged."""
        index: dict[str, int] = defaultdict(count().__next__)
        merged = np.array([index[rename(name)] for name in self.names], np.int32)
        return Column(merged[self.codes], list(index))

    def __getitem__(self, row: int) -> str:
        return self.names[int(self.codes[row])]

    def __add__(self, other: "Column") -> "Column":
        codes = np.concatenate([self.codes, other.codes + len(self.names)])
        return Column(codes, self.names + other.names).renamed(str)

    def present(self) -> list[str]:
        """The values that some row has, in natural order."""
        used = np.flatnonzero(np.bincount(self.codes))
        return sorted((self.names[code] for code in used), key=_natural)


@dataclass(frozen=True)
class ScoreTable:
    """Rows of a score file. A score is NaN where there was no answer."""

    scores: NDArray[np.float64]
    columns: dict[str, Column]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, name: str) -> Column:
        """A column that the file lacks is empty in every row."""
        return self.columns.get(name) or Column(np.zeros(len(self), np.int32), [""])

    def __add__(self, other: "ScoreTable") -> "ScoreTable":
        columns = {name: self[name] + other[name] for name in self.columns | other.columns}
        return ScoreTable(np.concatenate([self.scores, other.scores]), columns)

    def with_columns(self, **columns: Column) -> "ScoreTable":
        return ScoreTable(self.scores, self.columns | columns)

    def clean(self) -> "ScoreTable":
        """Without the rows of a robustness run's degraded photos."""
        return self.where(self["degradation"].is_(""))

    def where(self, rows: Mask | NDArray[np.intp]) -> "ScoreTable":
        if rows.dtype == bool and rows.all():
            return self
        columns = {name: Column(c.codes[rows], c.names) for name, c in self.columns.items()}
        return ScoreTable(self.scores[rows], columns)

    def combined_codes(self, *names: str) -> Codes:
        """A number for each distinct combination of these columns."""
        codes = np.zeros(len(self), np.int64)
        for name in names:
            codes = codes * len(self[name].names) + self[name].codes
        return codes

    def sorted_scores(self, rows: Mask) -> NDArray[np.float64]:
        return np.sort(self.scores[rows & ~np.isnan(self.scores)])


def read_scores(
    path: Path, extra: Collection[str] = (), live_label: str | None = None
) -> ScoreTable:
    """Read the columns that evaluation uses, and any `extra` ones. Memory is a few bytes a cell.

    `live_label` is the label that means live in a file with labels of its own, such as 0 and 1.
    """
    with open_table(path, "score") as table:
        bob = "is_bonafide" in table.columns and "label" not in table.columns
        wanted = (*DESCRIPTIONS, *_ANSWERS, *CONDITION, *extra)
        names = {name: _BOB_NAMES.get(name, name) if bob else name for name in wanted}
        places = {n: table.columns.index(own) for n, own in names.items() if own in table.columns}
        scores, columns = _read_columns(table, places)
    if live_label is not None and "label" in columns:
        columns["label"], bob = _relabelled(columns["label"], live_label, path), False
    cleaners: dict[str, Callable[[str], str]] = {
        "label": _bob_label if bob else _label,
        "verdict": lambda cell: parse_choice(cell, "verdict", VERDICTS),
        "split": parse_split,
        "species": str.lower,
    }
    for name, column in columns.items():
        try:
            columns[name] = column.renamed(unescape).renamed(cleaners.get(name, str))
        except ValueError as error:
            raise UnspoofError(f"{path}: {error}") from None
    return ScoreTable(scores, columns)


def _read_columns(
    table: Table, places: dict[str, int]
) -> tuple[NDArray[np.float64], dict[str, Column]]:
    indexes: dict[str, dict[str, int]] = {name: defaultdict(count().__next__) for name in places}
    codes: dict[str, list[NDArray[np.int32]]] = {name: [] for name in places}
    scores, rows, score_place = [], iter(table), table.columns.index("score")
    while chunk := list(islice(rows, _CHUNK)):
        cells = list(zip(*chunk, strict=True))
        scores.append(_parse_scores(cells[score_place], table.path))
        for name, place in places.items():
            codes[name].append(np.fromiter(map(indexes[name].__getitem__, cells[place]), np.int32))
    if not scores:
        raise UnspoofError(f"{table.path} has no rows")
    columns = {name: Column(np.concatenate(codes[name]), list(indexes[name])) for name in places}
    return np.concatenate(scores), columns


def _parse_scores(cells: Sequence[str], path: Path) -> NDArray[np.float64]:
    try:
        scores = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        scores = np.array([_parse_score(unescape(cell), path) for cell in cells])
    if np.isinf(scores).any():
        raise UnspoofError(f"{path}: a score is infinite; leave it empty where there is none")
    return scores


def _parse_score(cell: str, path: Path) -> float:
    try:
        if cell.endswith("%"):
            return parse_number(cell[:-1]) / 100
        return math.nan if cell.lower() in _NO_SCORE else parse_number(cell)
    except ValueError:
        raise UnspoofError(f"{path}: the score {cell!r} is not a number") from None


def _label(cell: str) -> str:
    if cell.lower() not in ("", *LABELS):
        raise ValueError(
            f"label is {cell!r}; use live, attack or leave it empty, "
            "or say which label means live with --live-label"
        )
    return cell.lower()


def _relabelled(labels: Column, live_label: str, path: Path) -> Column:
    def plain(cell: str) -> str:
        with suppress(ValueError):
            return "" if math.isnan(number := parse_number(unescape(cell))) else f"{number:g}"
        return "" if (word := unescape(cell).lower()) in _NO_SCORE else word

    labels = labels.renamed(plain)
    own = [name for name in labels.names if name not in ("", *LABELS)]
    if len(own) > 1 and plain(live_label) not in own:
        raise UnspoofError(f"{path} has no label {live_label!r}; it has {own[:10]}")
    meanings = dict.fromkeys(own, "attack") | {plain(live_label): "live", "": ""}
    return labels.renamed(lambda name: meanings.get(name, name))


def _bob_label(cell: str) -> str:
    # bob counts every other value as an attack, even "1", which silently turns a file over.
    word = parse_choice(cell, "is_bonafide", ("true", "false"))
    return word and ("live" if word == "true" else "attack")


def _natural(name: str) -> list[tuple[float, str]]:
    parts = re.split(r"(\d+(?:\.\d+)?)", name)
    return [(float(part), "") if place % 2 else (0, part) for place, part in enumerate(parts)]


def merge_species(table: ScoreTable, patterns: Sequence[str]) -> ScoreTable:
    """Name each species after the first regular expression that matches it."""

    def merged(species: str) -> str:
        try:
            return next(pattern for pattern in patterns if re.match(pattern, species, re.I))
        except StopIteration:
            if species in attacks:
                raise UnspoofError(f"the species '{species}' matches none of {patterns}") from None
            return species
        except re.error as error:
            raise UnspoofError(f"bad species pattern {error.pattern!r}: {error}") from None

    attacks = table.where(table["label"].is_("attack"))["species"].present()
    return table.with_columns(species=table["species"].renamed(merged))
