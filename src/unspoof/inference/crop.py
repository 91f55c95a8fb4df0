"""The one crop: what the classifier sees of a face, in training and in use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box, context_region
from unspoof.inference.spec import Crop


@dataclass(frozen=True)
class View:
    """A face with its surroundings. `face` is its box as fractions of the view."""

    image: Image.Image
    face: Box
    planes: tuple[Image.Image, ...] = ()

    def pixels(self) -> NDArray[np.uint8]:
        """Height, width, then red, green, blue and each extra plane."""
        return np.dstack([np.asarray(layer) for layer in (self.image, *self.planes)])


def crop_face(
    image: Image.Image, face: Box, crop: Crop, planes: Sequence[Image.Image] = ()
) -> View:
    region = context_region(face, image.size, crop.scale, crop.max_aspect)

    def cut(layer: Image.Image) -> Image.Image:
        # A plane shows the same scene as the photo, at any resolution.
        stretch = (layer.width / image.width, layer.height / image.height) * 2
        left, top, right, bottom = (v * s for v, s in zip(region.corners, stretch, strict=True))
        box = left, top, min(right, layer.width), min(bottom, layer.height)
        return layer.resize((crop.size, crop.size), Image.Resampling.BILINEAR, box, reducing_gap=2)

    return View(
        cut(image), face.within(region), tuple(_plane_bytes(cut(plane)) for plane in planes)
    )


def _plane_bytes(plane: Image.Image) -> Image.Image:
    """Scale by the median reading: units drop out, and flat stays flat. Zero is no reading."""
    values = np.asarray(plane)
    readings = values[values > 0]
    middle = np.median(readings) if readings.size else 1.0
    return Image.fromarray(np.rint(values * (128 / middle)).clip(0, 255).astype(np.uint8))
