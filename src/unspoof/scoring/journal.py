"""Answers so far, kept on disk so that a killed run continues where it stopped."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from unspoof.data.manifest import Sample
from unspoof.errors import UnspoofError
from unspoof.scoring.job import Answer

_HEADER = re.compile(rb"([0-9a-f]{64}\n)?")


class Journal:
    """A line that names the job, then one line a row, in any order. Only offsets stay in memory."""

    def __init__(self, file: Path, fingerprint: str, samples: Sequence[Sample]) -> None:
        self.file = file
        self._offsets = np.zeros(len(samples), np.int64)
        # Taken before any photo is read, so that one replaced during a run is noticed too.
        self._stamps = np.fromiter(map(_stamp, samples), np.int64)
        header = f"{fingerprint}\n".encode()
        with file.open("a+b") as stream:
            stream.seek(0)
            if not _HEADER.fullmatch(first := stream.readline(len(header))):
                raise UnspoofError(f"{file} is in the way: move it, or choose another name")
            end = len(header) if first == header else 0
            while end and (line := stream.readline()).endswith(b"\n"):
                try:
                    index, answers, stamp = json.loads(line)
                except ValueError:
                    break
                # A file that could not be read may be there now, so it is tried again.
                current = stamp == self._stamps[index] and answers[0][1] != "error"
                self._offsets[index] = end * current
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
                line = json.dumps([index, answers, int(self._stamps[index])])
                stream.write(line.encode() + b"\n")

    def answers(self) -> Iterator[list[Answer]]:
        """Each row's answers, in the manifest's order."""
        with self.file.open("rb") as stream:
            for offset in self._offsets:
                stream.seek(int(offset))
                yield json.loads(stream.readline())[1]


def _stamp(sample: Sample) -> int:
    """A number that changes when any of the row's files does."""
    try:
        files = [os.stat(path) for path in (sample.path, sample.depth, sample.ir) if path]
    except (OSError, ValueError):
        return 0
    return hash(tuple((file.st_size, file.st_mtime_ns, file.st_ctime_ns) for file in files))
