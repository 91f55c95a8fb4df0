"""The manifest: one photo or video a row, with its label and whatever else is known."""

import logging
import math
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from unspoof.data.tables import open_table, parse_choice, parse_number, write_table
from unspoof.errors import UnspoofError
from unspoof.geometry import Box
from unspoof.media.formats import may_show_a_face, walk

LABELS = ("live", "attack")
SPLITS = ("train", "dev", "test")
PLANES = ("depth", "ir")
_TEXT_COLUMNS = ("label", "species", "subject", "source", "clip", "split")
_BOX_COLUMNS = ("x", "y", "w", "h")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_LABEL_FOLDERS = {
    **dict.fromkeys(("live", "real", "genuine", "bonafide", "bona_fide"), "live"),
    **dict.fromkeys(("attack", "attacks", "spoof", "spoofs", "fake", "fakes"), "attack"),
}

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Sample:
    """One row. Paths are absolute, and unknown text is empty."""

    path: str
    label: str = ""
    species: str = ""
    subject: str = ""
    source: str = ""
    clip: str = ""
    split: str = ""
    box: Box | None = None
    depth: str = ""
    ir: str = ""
    extra: dict[str, str] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        cell = self.extra.get("weight") or "1"
        with suppress(ValueError):
            if 0 <= (weight := parse_number(cell)) < math.inf:
                return weight
        raise UnspoofError(f"the weight of {self.path} is {cell!r}: give a number of 0 or more")

    @property
    def group(self) -> str:
        """What must stay on one side of a split: the subject, else the clip, else the file."""
        return f"{self.source}/{self.subject or self.clip or self.path}"


def sample_planes(sample: Sample, names: Sequence[str]) -> dict[str, Any]:
    """The row's depth and infrared paths, as keyword arguments for a check."""
    return {name: getattr(sample, name) or None for name in names}


def folder_split(name: str) -> str:
    """The split that a name such as `val` stands for, or the empty string."""
    return _SPLIT_NAMES.get(name.lower(), "")


def folder_label(name: str) -> str:
    """The label that a name such as `spoof` stands for, or the empty string."""
    return _LABEL_FOLDERS.get(name.lower(), "")


def parse_split(cell: str) -> str:
    return folder_split(cell) or parse_choice(cell, "split", SPLITS)


def read_manifest(path: str | os.PathLike[str]) -> list[Sample]:
    """Read a CSV manifest, or a folder with `live/` and `attack/` inside."""
    path = Path(path)
    samples = _read_folder_aloud(path) if path.is_dir() else list(_read_rows(path))
    if not samples:
        hint = ": put photos in live/ and attack/ inside it" if path.is_dir() else ""
        raise UnspoofError(f"{path} lists no photos{hint}")
    return samples


def _read_rows(path: Path) -> Iterator[Sample]:
    folder = os.path.realpath(path.parent)

    def located(cell: str) -> str:
        return cell and os.path.normpath(os.path.join(folder, cell.replace("\\", "/")))

    with open_table(path, "path") as table:
        for record in table.records():
            try:
                if not record["path"]:
                    raise ValueError("the path is empty")
                yield Sample(
                    path=located(record.pop("path")),
                    label=sys.intern(parse_choice(record.pop("label", ""), "label", LABELS)),
                    species=sys.intern(record.pop("species", "").lower()),
                    subject=sys.intern(record.pop("subject", "")),
                    source=sys.intern(record.pop("source", "")),
                    clip=sys.intern(record.pop("clip", "")),
                    split=parse_split(record.pop("split", "")),
                    box=_parse_box([record.pop(name, "") for name in _BOX_COLUMNS]),
                    depth=located(record.pop("depth", "")),
                    ir=located(record.pop("ir", "")),
                    extra={name: sys.intern(cell) for name, cell in record.items()},
                )
            except ValueError as error:
                raise table.error(str(error)) from None


def _parse_box(cells: list[str]) -> Box | None:
    if not any(cells):
        return None
    # Three decimals are a detector's, unless they make a face tiny or stand beside whole sides.
    doubtful = cells if all(map(str.isdigit, cells[2:])) else cells[2:]
    if cell := next(filter(_THOUSANDS.fullmatch, doubtful), None):
        raise ValueError(f"{cell!r} in the box is ambiguous: write it with no thousands separator")
    try:
        box = Box(*map(parse_number, cells))
        if box.w > 0 and box.h > 0 and all(map(math.isfinite, box)):
            return box
    except ValueError:
        pass
    raise ValueError(f"x, y, w, h must be four numbers with w and h above 0, not {cells}")


def read_folder(folder: Path, skip: Callable[[Path], object]) -> Iterator[Sample]:
    """Media under `[split/]live/` and `[split/]attack/[species/]`. Other files go to `skip`."""
    root = folder.resolve()
    for path in walk(root):
        names = [name.lower() for name in path.relative_to(root).parts[:-1]]
        split = _SPLIT_NAMES[names.pop(0)] if names and names[0] in _SPLIT_NAMES else ""
        if names and (label := folder_label(names[0])) and may_show_a_face(path):
            species = names[1] if label == "attack" and len(names) > 1 else ""
            yield Sample(str(path), label, species, split=split)
        else:
            skip(path)


def _read_folder_aloud(folder: Path) -> list[Sample]:
    skipped: list[Path] = []
    samples = list(read_folder(folder, skipped.append))
    causes = {True: "outside live/ and attack/", False: "that are no photo or video"}
    by_cause = defaultdict(list)
    for path in skipped:
        by_cause[causes[may_show_a_face(path)]].append(str(path))
    for cause, paths in by_cause.items():
        log.warning("skipped %d files %s, such as %r", len(paths), cause, paths[0])
    return samples


def manifest_columns(samples: Sequence[Sample]) -> list[str]:
    """`path`, `label` and every other column that the samples use."""
    columns = ["path", "label"]
    columns += [name for name in _TEXT_COLUMNS[1:] if any(getattr(s, name) for s in samples)]
    if any(sample.box for sample in samples):
        columns += _BOX_COLUMNS
    columns += [name for name in PLANES if any(getattr(s, name) for s in samples)]
    return columns + list(dict.fromkeys(name for sample in samples for name in sample.extra))


def manifest_rows(
    samples: Iterable[Sample], columns: Sequence[str], file: Path
) -> Iterator[list[str]]:
    """The cells of each sample, with paths relative to where `file` will be."""
    base = os.path.realpath(file.parent)
    paths = [name for name in ("path", *PLANES) if name in columns]

    @lru_cache(maxsize=1024)
    def relative_folder(folder: str) -> str:
        if os.path.splitdrive(folder)[0] == os.path.splitdrive(base)[0]:
            folder = os.path.relpath(folder, base)
        return "" if folder == "." else folder.replace(os.sep, "/") + "/"

    for sample in samples:
        cells = sample.extra | {name: getattr(sample, name) for name in _TEXT_COLUMNS}
        for name in paths:
            folder, file_name = os.path.split(getattr(sample, name))
            cells[name] = file_name and relative_folder(folder) + file_name
        if sample.box:
            cells.update(zip(_BOX_COLUMNS, (f"{v:.10g}" for v in sample.box), strict=True))
        yield [cells.get(name, "") for name in columns]


def write_manifest(samples: Sequence[Sample], path: str | os.PathLike[str]) -> None:
    columns = manifest_columns(samples)
    write_table(Path(path), columns, manifest_rows(samples, columns, Path(path)))
