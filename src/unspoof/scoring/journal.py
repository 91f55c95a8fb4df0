"""Answers so far, kept on disk so that a killed run continues where it stopped."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from unspoof.scoring.job import Answer


class Journal:
    """A line that names the job, then one line a row, in any order. Only offsets stay in memory."""

    def __init__(self, file: Path, fingerprint: str, rows: int) -> None:
        self.file = file
        self._offsets = np.zeros(rows, np.int64)
        header = f"{fingerprint}\n".encode()
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a+b") as stream:
            stream.seek(0)
            end = len(header) if stream.readline() == header else 0
            while end and (line := stream.readline()).endswith(b"\n"):
                try:
                    index, answers = json.loads(line)
                except ValueError:
                    break
                # A file that could not be read may be there now, so it is tried again.
                self._offsets[index] = 0 if answers[0][1] == "error" else end
                end += len(line)
            stream.truncate(end)
            if not end:
                stream.write(header)

    def missing(self) -> list[int]:
        return [int(index) for index in np.flatnonzero(self._offsets == 0)]

    def record(self, answered: Iterable[tuple[int, list[Answer]]]) -> None:
        with self.file.open("ab", buffering=0) as stream:
            for index, answers in answered:
                self._offsets[index] = stream.tell()
                stream.write(json.dumps([index, answers]).encode() + b"\n")

    def answers(self) -> Iterator[list[Answer]]:
        """Each row's answers, in the manifest's order."""
        with self.file.open("rb") as stream:
            for offset in self._offsets:
                stream.seek(int(offset))
                yield json.loads(stream.readline())[1]
