"""Training data as a pure function of the seed and the step, which makes resuming exact."""

import logging
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import Dataset, Sampler

from unspoof.errors import MediaError, UnspoofError

Rng = np.random.Generator
Example = dict[str, ArrayLike]
Draw = Callable[[Rng, int], Example]
_MAX_FAILURES = 20

log = logging.getLogger(__name__)


class Draws(Dataset[Example]):
    """An endless sequence of examples. An unreadable photo is reported and replaced."""

    def __init__(self, draw: Draw, seed: int) -> None:
        self._draw = draw
        self._seed = seed

    def __getitem__(self, index: int) -> Example:
        rng = np.random.default_rng([self._seed, index])
        for _ in range(_MAX_FAILURES):
            try:
                return self._draw(rng, index)
            except MediaError as error:
                log.warning("skipped %s", error)
        raise UnspoofError(f"{_MAX_FAILURES} photos in a row were unreadable: check the paths")


class StepBatches(Sampler[range]):
    """One process's share of each step's indices, from a given step on."""

    def __init__(self, first_step: int, batch_size: int, rank: int, processes: int) -> None:
        self._first = (first_step * processes + rank) * batch_size
        self._size = batch_size
        self._stride = processes * batch_size

    def __iter__(self) -> Iterator[range]:
        return (range(start, start + self._size) for start in count(self._first, self._stride))
