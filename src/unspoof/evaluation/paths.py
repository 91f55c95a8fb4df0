"""Telling which rows of several score files show the same photo."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count
from unicodedata import normalize

import numpy as np

from unspoof.data.splits import evenly_spaced
from unspoof.evaluation.files import ScoreFile
from unspoof.evaluation.scores import CONDITION, Codes

BOX_COLUMNS = ("x", "y", "w", "h")


def located(file: ScoreFile) -> list[str]:
    """Where each distinct path of the file points."""
    real_folder, base = cache(os.path.realpath), os.fspath(file.folder)

    def locate(cell: str) -> str:
        folder, name = posixpath.split(cell.replace("\\", "/").replace("\0", ""))
        return cell and f"{real_folder(os.path.join(base, folder)).replace(os.sep, '/')}/{name}"

    return [locate(cell) for cell in file.table["path"].names]


def photo_numbers(files: Sequence[ScoreFile]) -> list[Codes]:
    """For each file, a number a row. Rows about the same face share it, within and across files."""
    paths = [located(file) for file in files]
    present = [any(map(os.path.exists, evenly_spaced(own, 20))) for own in paths]
    # macOS and other systems spell an accent differently.
    paths = [[normalize("NFC", path) for path in own] for own in paths]
    # A file that was moved away from its photos, or written elsewhere, joins by its paths' ends.
    settled = [own for own, found in zip(paths, present, strict=True) if found]
    lost = [number for number, found in enumerate(present) if not found]
    for number in lost:
        known = {path for own in settled for path in own}
        if known.isdisjoint(paths[number]):
            paths[number] = _matched(files[number].table["path"].names, paths[number], known)
        settled.append(paths[number])
    numbers: dict[object, int] = defaultdict(count().__next__)
    return [_numbered(file, own, numbers) for file, own in zip(files, paths, strict=True)]


def _matched(cells: list[str], paths: list[str], known: set[str]) -> list[str]:
    """For each cell, the one known path that shares the longest end with it."""
    ends: dict[str, str | None] = {}
    for path in known:
        for end in _ends(path):
            ends[end] = None if end in ends else path

    def match(cell: str, path: str) -> str:
        own = _ends(normalize("NFC", cell).replace("\\", "/"))
        # A bare file name is evidence only where the file gives no more.
        return next((ends[end] for end in own[:-1] or own if end in ends), None) or path

    matched = [match(cell, path) for cell, path in zip(cells, paths, strict=True)]
    claims = Counter(matched)
    return [new if claims[new] == 1 else old for new, old in zip(matched, paths, strict=True)]


def _ends(path: str) -> list[str]:
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _numbered(file: ScoreFile, paths: list[str], numbers: dict[object, int]) -> Codes:
    """A photo that is listed twice is told apart by its box, and failing that by its turn."""
    table = file.table
    codes, boxes = table["path"].codes, [table[name] for name in BOX_COLUMNS]
    repeats = Counter(paths[code] for code in table.clean()["path"].codes.tolist())
    conditions, turns = table.combined_codes(*CONDITION), Counter[object]()

    def number(row: int, path: str) -> int:
        if not path:
            return numbers[object()]
        if repeats[path] < 2:
            return numbers[path]
        face = (path, *(column[row] for column in boxes))
        turns[face, conditions[row]] += 1
        return numbers[face, turns[face, conditions[row]]]

    return np.array([number(row, paths[code]) for row, code in enumerate(codes.tolist())], np.int64)
