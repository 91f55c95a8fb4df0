"""The part of a frame that is judged: without black bars, and turned upright."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box, Pose
from unspoof.media.images import Frame, cut_out

_BLACK = 20  # Video's black is 16, where a player leaves its range unexpanded.
_RINGING = 16  # A codec smears an edge across its block.
_MIN_BAR = 4
_MIN_SIDE = 32


@dataclass(frozen=True)
class Framing:
    """`image` is `window` of a frame, after `turns` quarter turns anticlockwise."""

    image: Image.Image
    window: Box
    scale: float  # The frame's size over the given photo's.
    turns: int = 0

    @classmethod
    def whole(cls, frame: Frame) -> "Framing":
        return cls(frame.image, Box(0, 0, *frame.image.size), frame.scale)

    @classmethod
    def without_bars(cls, frame: Frame) -> "Framing":
        window = inside_bars(frame.image)
        if window[2:] == frame.image.size:
            return cls.whole(frame)
        return cls(cut_out(frame.image, window), window, frame.scale)

    def turned(self, turns: int) -> "Framing":
        image = self.image.rotate(90 * turns, expand=True) if turns else self.image
        return replace(self, image=image, turns=(self.turns + turns) % 4)

    def to_given(self, box: Box) -> Box:
        """A box of `image`, in the given photo's pixels."""
        box = box.turned(self.image.size, -self.turns)
        return box.moved(self.window.x, self.window.y).scaled(1 / self.scale)

    def point_to_given(self, x: float, y: float) -> tuple[float, float]:
        point = self.to_given(Box(x, y, 0, 0))
        return round(point.x, 1), round(point.y, 1)

    def pose_to_given(self, pose: Pose) -> Pose:
        """Yaw and pitch stay those of the upright face, and the turn goes into the roll."""
        roll = (pose.roll + 90 * self.turns + 180) % 360 - 180
        return Pose(round(pose.yaw, 1), round(pose.pitch, 1), round(roll, 1))

    def from_given(self, box: Box) -> Box:
        box = box.scaled(self.scale).moved(-self.window.x, -self.window.y)
        return box.turned((int(self.window.w), int(self.window.h)), self.turns)


def inside_bars(image: Image.Image) -> Box:
    """The picture between any black bars. A dark room has no straight edge, and is kept whole."""
    width, height = image.size
    edges = (0, height // 2), (width - 1, height // 2), (width // 2, 0), (width // 2, height - 1)
    if min(width, height) < _MIN_SIDE or all(
        max(image.getpixel(point)) > _BLACK  # type: ignore[arg-type]
        for point in edges
    ):
        return Box(0, 0, width, height)
    grey = np.asarray(image.convert("L"))
    left, right = _bars(grey.T, grey)
    top, bottom = _bars(grey, grey.T)
    inside = Box(left, top, width - left - right, height - top - bottom)
    return inside if min(inside.w, inside.h) >= _MIN_SIDE else Box(0, 0, width, height)


def _bars(lines: NDArray[np.uint8], across: NDArray[np.uint8]) -> tuple[int, int]:
    """How many of the first lines, and of the last, are a bar."""
    lit = np.flatnonzero(across[:, ::8].max(1) > _BLACK)  # Leave out bars the other way.
    if not len(lit):
        return 0, 0
    lines = lines[:, lit[0] : lit[-1] + 1 : 2]
    (first, first_flat), (last, last_flat) = _bar(lines), _bar(lines[::-1])
    # Where the picture is dark beside one bar, its twin says how wide it is.
    twin = max(first, last)
    return (
        first or twin * (first_flat >= twin - _RINGING),
        last or twin * (last_flat >= twin - _RINGING),
    )


def _bar(lines: NDArray[np.uint8]) -> tuple[int, int]:
    """The width of a bar that ends in a straight edge, and of the flat black that leads to it."""
    level = int(lines[0].max())
    if level > _BLACK:
        return 0, 0
    flat = int(np.argmax((lines.max(1) > level + 6) | (lines.min(1) < level - 6)))
    start = max(flat - 1, 0)
    near = lines[start : flat + _RINGING + 2].astype(np.int16)
    if len(near) < 3:
        return 0, flat
    # The share of each line that is clearly brighter than two lines before.
    rises = (near[2:] - near[:-2] > 10).mean(1)
    straight = np.flatnonzero(rises > 0.6)
    edge = start + 2 + int(straight[-1 if len(straight) < 3 else 1]) if len(straight) else 0
    return edge * (edge >= _MIN_BAR and flat > 0), flat
