"""A face as recognisers take it: turned and scaled so that its landmarks meet ArcFace's."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from unspoof.errors import UnspoofError
from unspoof.geometry import Box
from unspoof.media.images import cut_out, load_photo, plain_jpeg
from unspoof.media.warp import Points, warp

# In a picture of 112 pixels, from InsightFace. The half moves them from pixel indices to points.
_ARCFACE = 0.5 + np.array(
    [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ]
)
_KEPT_SIDE = 256
_MAX_SIZE = 1024


@dataclass(frozen=True)
class FaceCrop:
    """The pixels around a live face, compressed so that many results fit in memory."""

    jpeg: bytes
    landmarks: Points

    @classmethod
    def of(cls, image: Image.Image, face: Box, landmarks: Points) -> "FaceCrop":
        side = 1.9 * max(face.w, face.h)
        window = Box(face.centre[0] - side / 2, face.centre[1] - side / 2, side, side)
        window = window.rounded().clipped(image.size)
        factor = max(int(side // _KEPT_SIDE), 1)
        left, top, right, bottom = map(int, window.corners)
        kept = (
            cut_out(image, window)
            if factor == 1
            else image.reduce(factor, (left, top, right, bottom))
        )
        return cls(plain_jpeg(kept, 95), (landmarks - (left, top)) / factor)

    def aligned(self, size: int) -> Image.Image:
        if not (isinstance(size, int) and 0 < size <= _MAX_SIZE):
            raise UnspoofError(f"size is a whole number of pixels up to {_MAX_SIZE}, not {size!r}")
        # As complex numbers, the best turn, zoom and shift are a straight-line fit.
        found, wanted = (points @ (1, 1j) for points in (self.landmarks, _ARCFACE * size / 112))
        zoom, shift = np.polyfit(found, wanted, 1)
        a, b = 1 / zoom, -shift / zoom
        to_image = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag], [0, 0, 1]])
        return warp(load_photo(self.jpeg, None).image, to_image, (size, size))
