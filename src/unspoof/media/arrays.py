"""Arrays of pixels as images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.errors import LimitError, MediaError
from unspoof.media.formats import MAX_PIXELS

_OVERSHOOT = 0.2  # Resizing and sharpening leave floats a little outside their range.


def from_array(array: NDArray[Any], bgr: bool) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise MediaError(f"an array must have shape (height, width, 3), not {array.shape}")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise LimitError(f"the array is past the limit of {MAX_PIXELS // 10**6} MP")
    array = _to_bytes(array)
    if bgr and array.ndim == 3:
        array = array[..., [2, 1, 0, 3][: array.shape[2]]]
    return Image.fromarray(array)


def _to_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "iuf":
        raise MediaError(f"pixels of type {array.dtype} are not supported: pass uint8")
    low, high = array.min(), array.max()
    if array.dtype.kind == "u" and array.dtype.itemsize == 2 and high > 255:
        if high < 4096:
            raise MediaError(
                f"uint16 pixels that reach only {high} may have 10, 12 or 16 bits: pass uint8"
            )
        return np.asarray(array >> 8, np.uint8)
    floats = array.dtype.kind == "f"
    white = 1 if floats and high < 2 else 255
    slack = floats * _OVERSHOOT * white
    if not -slack <= low <= high <= white + slack:
        raise MediaError(
            f"{array.dtype} pixels must lie in 0-1 or 0-255, but these span {low:g} to {high:g}"
        )
    return np.asarray(np.rint(array * (255 / white)).clip(0, 255), np.uint8)
