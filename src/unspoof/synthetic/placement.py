"""Placing a photo on a canvas with zoom and rotation."""

import math

from PIL import Image

from unspoof.geometry import Box

Point = tuple[float, float]


class Placement:
    """Puts the photo's point `anchor` at the canvas's `target`, zoomed and turned about it."""

    def __init__(self, anchor: Point, target: Point, zoom: float, degrees: float) -> None:
        self._anchor, self._target, self._zoom = anchor, target, zoom
        self._cos, self._sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))

    def box(self, box: Box) -> Box:
        """Where a face lands. Its box stays upright, as a detector's would."""
        x, y = box.centre[0] - self._anchor[0], box.centre[1] - self._anchor[1]
        w, h = box.w * self._zoom, box.h * self._zoom
        left = self._target[0] + self._zoom * (self._cos * x - self._sin * y) - w / 2
        top = self._target[1] + self._zoom * (self._sin * x + self._cos * y) - h / 2
        return Box(left, top, w, h)

    def paste(self, photo: Image.Image, canvas: Image.Image) -> Image.Image:
        """Draw the photo on the canvas, and return the mask of what it covers."""
        factor = max(round(0.9 / self._zoom), 1)  # Transforms do not filter, so shrink first.
        layer = photo.reduce(factor).convert("RGBA")
        cos, sin = self._cos / (self._zoom * factor), self._sin / (self._zoom * factor)
        x, y = self._target
        inverse = (
            *(cos, sin, self._anchor[0] / factor - cos * x - sin * y),
            *(-sin, cos, self._anchor[1] / factor + sin * x - cos * y),
        )
        layer = layer.transform(
            canvas.size, Image.Transform.AFFINE, inverse, Image.Resampling.BILINEAR
        )
        canvas.paste(layer, mask=layer)
        return layer.getchannel("A")
