"""Drawing rows so that no one source dominates."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from unspoof.data.manifest import Sample
from unspoof.errors import MediaError, UnspoofError
from unspoof.media.images import Frame, load_photo
from unspoof.training.datasets.draws import Rng


class Pool:
    """Rows to draw from. A group's share grows with the square root of its size.

    A row's `weight` column, where there is one, multiplies its chance.
    """

    def __init__(self, samples: Sequence[Sample], group: Callable[[Sample], Hashable]) -> None:
        self.samples = samples
        sizes = Counter(map(group, samples))
        chances = [sample.weight / sizes[group(sample)] ** 0.5 for sample in samples]
        if not any(chances):
            raise UnspoofError("every row of one kind has a weight of 0")
        self._cumulative = np.cumsum(chances)

    def draw(self, rng: Rng) -> Sample:
        point = rng.random() * self._cumulative[-1]
        return self.samples[int(np.searchsorted(self._cumulative, point, side="right"))]


def read_frame(sample: Sample, side: int) -> Frame:
    try:
        return load_photo(sample.path, side)
    except MediaError as error:
        raise MediaError(f"{sample.path}: {error}") from error
