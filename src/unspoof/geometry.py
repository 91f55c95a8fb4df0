"""Boxes, and the region that the classifier sees around a face."""

import math
from typing import NamedTuple


class Box(NamedTuple):
    """Left, top, width and height in pixels, after EXIF rotation. It may overhang the image."""

    x: float
    y: float
    w: float
    h: float

    @property
    def area(self) -> float:
        return self.w * self.h

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.x, self.y, self.x + self.w, self.y + self.h

    def scaled(self, factor: float) -> "Box":
        """The same region of an image resized by `factor`."""
        return Box(self.x * factor, self.y * factor, self.w * factor, self.h * factor)

    def moved(self, right: float, down: float) -> "Box":
        return Box(self.x + right, self.y + down, self.w, self.h)

    def within(self, window: "Box") -> "Box":
        """The box as fractions of a window."""
        x, y, w, h = self.moved(-window.x, -window.y)
        return Box(x / window.w, y / window.h, w / window.w, h / window.h)

    def grown(self, factor: float) -> "Box":
        """The box enlarged about its centre."""
        w, h = self.w * factor, self.h * factor
        return Box(self.x - (w - self.w) / 2, self.y - (h - self.h) / 2, w, h)

    def turned(self, size: tuple[int, int], turns: int) -> "Box":
        """The same region after an image of this size gets quarter turns anticlockwise."""
        box, (width, height) = self, size
        for _ in range(turns % 4):
            box = Box(box.y, width - box.x - box.w, box.h, box.w)
            width, height = height, width
        return box

    def rounded(self) -> "Box":
        return Box(*(round(value) for value in self))

    def intersection(self, other: "Box") -> "Box":
        left, top = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.w, other.x + other.w)
        bottom = min(self.y + self.h, other.y + other.h)
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))

    def clipped(self, size: tuple[int, int]) -> "Box":
        return self.intersection(Box(0, 0, *size))

    def share_of(self, size: tuple[int, int]) -> float:
        """The box's area over that of an image of this size."""
        return self.area / (size[0] * size[1])

    def iou(self, other: "Box") -> float:
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0


class Pose(NamedTuple):
    """Degrees: the nose to the image's right, the nose up, and the head tilted clockwise."""

    yaw: float
    pitch: float
    roll: float


def context_region(face: Box, size: tuple[int, int], scale: float, max_aspect: float | None) -> Box:
    """A square `scale` times the face, capped to the image and shifted to stay inside it.

    Capping stretches it, so that the frame's sides still show, up to any `max_aspect`.
    """
    side = min(scale * max(face.w, face.h), min(size) * (max_aspect or math.inf))
    width, height = (min(side, own) for own in size)
    return window_on(face, width, height, size)


def window_on(face: Box, width: float, height: float, size: tuple[int, int]) -> Box:
    """A window centred on the face, and shifted to stay inside an image of this size."""
    x, y = face.centre
    left = min(max(x - width / 2, 0), size[0] - width)
    top = min(max(y - height / 2, 0), size[1] - height)
    return Box(left, top, width, height)
