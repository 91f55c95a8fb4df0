"""Telling a camera's next frame from a repeat of the last."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box
from unspoof.media.images import Frame

_SIDE = 128


@dataclass(frozen=True)
class Snapshot:
    """A sparse sample of a frame's pixels, and the part of it where a change counts."""

    grey: NDArray[np.int16]
    region: Box

    @classmethod
    def of(cls, frame: Frame, face: Box | None) -> "Snapshot":
        grey = frame.image.resize((_SIDE, _SIDE), Image.Resampling.NEAREST).convert("L")
        region = whole = Box(0, 0, _SIDE, _SIDE)
        if face:  # So that a clock in the corner does not count.
            region = face.scaled(frame.scale).within(Box(0, 0, *frame.image.size)).scaled(_SIDE)
            region = region.rounded().intersection(whole)
        return cls(np.asarray(grey, np.int16), region if region.area else whole)

    @classmethod
    def stored(cls, data: bytes) -> "Snapshot":
        grey = np.frombuffer(data, np.uint8).reshape(_SIDE, _SIDE)
        return cls(grey.astype(np.int16), Box(0, 0, _SIDE, _SIDE))

    def to_bytes(self) -> bytes:
        return self.grey.astype(np.uint8).tobytes()

    def change_from(self, other: "Snapshot") -> float:
        """The mean difference, in grey levels."""
        left, top, right, bottom = map(int, self.region.corners)
        return float(np.abs(self.grey - other.grey)[top:bottom, left:right].mean())
