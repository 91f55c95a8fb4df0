"""How embeddings vary over the training data. `adapt` uses it to leave other cameras alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from unspoof.calibration.logistic import Doubles
from unspoof.errors import UnspoofError
from unspoof.file_names import STATISTICS_FILE
from unspoof.files import atomic

_MAX_DIRECTIONS = 64
_FACES_A_DIRECTION = 8  # Far fewer directions than faces, so that no face can be read back.


@dataclass(frozen=True)
class Statistics:
    """The second moment of the embedding: `directions.T @ directions + rest * identity`."""

    directions: Doubles
    rest: float

    @classmethod
    def of(cls, embeddings: Doubles) -> Self:
        _, values, axes = np.linalg.svd(embeddings / len(embeddings) ** 0.5, full_matrices=False)
        kept = min(len(embeddings) // _FACES_A_DIRECTION, _MAX_DIRECTIONS)
        rest = float((values[kept:] ** 2).sum() / embeddings.shape[1])
        return cls(values[:kept, None] * axes[:kept], max(rest, 1e-9))

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            with np.load(folder / STATISTICS_FILE, allow_pickle=False) as stored:
                return cls(stored["directions"].astype(np.float64), float(stored["rest"]))
        except (OSError, ValueError, KeyError) as error:
            raise UnspoofError(f"cannot read {folder / STATISTICS_FILE}: {error}") from None

    def solve(self, vectors: Doubles) -> Doubles:
        """Rows times the inverse of the second moment, by the Woodbury identity."""
        directions = self.directions
        small = directions @ directions.T + self.rest * np.eye(len(directions))
        along = np.linalg.solve(small, directions @ vectors.T).T @ directions
        return np.asarray((vectors - along) / self.rest)

    def write(self, folder: Path) -> None:
        with atomic(folder / STATISTICS_FILE) as scratch:
            np.savez(scratch, directions=self.directions.astype(np.float16), rest=self.rest)
