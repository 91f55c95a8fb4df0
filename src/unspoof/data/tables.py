"""CSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from unspoof.errors import UnspoofError
from unspoof.files import atomic

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 30
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?")


@dataclass
class Table:
    """An open CSV file. Iterating gives each filled row as one cell a column."""

    path: Path
    columns: list[str]
    _reader: "Reader"
    _header_line: int

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.columns)
        for row in self._reader:
            if not (row and row[0].strip()) and not "".join(row).strip():
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise self.error(
                        f"{len(row)} cells under {width} columns: quote cells that hold a separator"
                    )
                row = (row + [""] * width)[:width]
            yield row

    def records(self) -> Iterator[dict[str, str]]:
        """Each row by column name, without unnamed columns."""
        for row in self:
            pairs = zip(self.columns, row, strict=True)
            yield {name: unescape(cell) for name, cell in pairs if name}

    def error(self, cause: str) -> UnspoofError:
        """An error about the row last read."""
        line = self._header_line + self._reader.line_num
        return UnspoofError(f"{self.path}, line {line}: {cause}")


@contextmanager
def open_table(path: Path, key: str) -> Iterator[Table]:
    """Open a CSV file whose header is the first line that names the column `key`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            for number, line in enumerate(islice(stream, _MAX_TITLE_LINES), 1):
                if header := _as_header(line, key):
                    separator, columns = header
                    _refuse_repeats(path, columns)
                    reader = csv.reader(
                        stream, delimiter=separator, skipinitialspace=True, strict=True
                    )
                    table = Table(path, columns, reader, number)
                    try:
                        yield table
                    except csv.Error as error:
                        raise table.error(f"broken quoting ({error})") from error
                    return
            raise UnspoofError(f"{path} has no header with a '{key}' column")
    except UnicodeDecodeError:
        raise UnspoofError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    except FileNotFoundError as error:
        raise UnspoofError(f"{error.filename}: no such file") from None


def _as_header(line: str, key: str) -> tuple[str, list[str]] | None:
    best = None
    for separator in _SEPARATORS:
        cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
        columns = [unescape(cell).lower() for cell in cells]
        if key in columns and (best is None or len(columns) > len(best[1])):
            best = separator, columns
    return best


def _refuse_repeats(path: Path, columns: list[str]) -> None:
    for name in columns:
        if name and columns.count(name) > 1:
            raise UnspoofError(f"{path} has two columns named '{name}'")


def parse_number(cell: str) -> float:
    """A number with a decimal point or a decimal comma."""
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def parse_choice(cell: str, column: str, choices: Collection[str]) -> str:
    """One of `choices` in any letter case, or the empty string."""
    word = cell.lower()
    if word and word not in choices:
        raise ValueError(f"{column} is {cell!r}; use {', '.join(choices)} or leave it empty")
    return word


def escape(cell: str) -> str:
    """Mark text that a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(escape, columns))
        # Most cells repeat down their column.
        escaped = lru_cache(maxsize=4096)(escape)
        writer.writerows(map(escaped, row) for row in rows)
