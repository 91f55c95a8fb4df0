"""A caller's box, in the forms that detectors, shells and URLs give it."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from unspoof.errors import UnspoofError
from unspoof.geometry import Box

BoxLike = Sequence[float] | NDArray[Any] | Mapping[str, Any] | str


def parse_box(box: BoxLike | None) -> Box | None:
    """From four numbers, the text "x,y,w,h", or DeepFace's face or its `facial_area`."""
    if box is None:
        return None
    try:
        if isinstance(box, Mapping):
            area = box.get("facial_area", box)
            face = Box(*(float(area[name]) for name in Box._fields))
        else:
            face = Box(*map(float, box.split(",", 4) if isinstance(box, str) else box))
    except (TypeError, ValueError, LookupError, OverflowError):
        shown = reprlib.repr(box)[:80]
        raise UnspoofError(f"box is four numbers, x, y, w and h, not {shown}") from None
    if not (all(abs(value) < 1e9 for value in face) and face.w >= 1 and face.h >= 1):
        raise UnspoofError(f"box is in pixels, with w and h of at least 1, not {tuple(face)}")
    return face
