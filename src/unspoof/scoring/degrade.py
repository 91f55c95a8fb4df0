"""Worse captures of the same scene, for the robustness report."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from unspoof.geometry import Box

_REFERENCE_SIDE = 480


def recompress(image: Image.Image, quality: float) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(quality))
    return Image.open(buffer).convert("RGB")


def add_noise(image: Image.Image, deviation: float, rng: np.random.Generator) -> Image.Image:
    noise = rng.standard_normal((image.height, image.width, 4), dtype=np.float32)
    noise = 0.6 * noise[..., :3] + 0.8 * noise[..., 3:]  # The channels share part of it.
    return Image.fromarray((np.asarray(image) + noise * deviation).clip(0, 255).astype(np.uint8))


def _blurred(image: Image.Image, radius: float) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(radius * min(image.size) / _REFERENCE_SIDE))


_CHANGES: dict[str, Callable[[Image.Image, float], Image.Image]] = {
    "light": lambda image, gain: ImageEnhance.Brightness(image).enhance(gain),
    "blur": _blurred,
    "noise": lambda image, deviation: add_noise(image, deviation, np.random.default_rng(0)),
    "compression": recompress,
}

# From mild to severe.
SEVERITIES: dict[str, tuple[float, ...]] = {
    "light": (0.6, 0.35, 0.2),
    "blur": (1, 2, 4),
    "noise": (5, 10, 20),
    "compression": (60, 30, 10),
    "resolution": (0.5, 0.33, 0.25),
    "framing": (2.5, 1.8, 1.3),
}


def degrade(image: Image.Image, face: Box, name: str, severity: float) -> tuple[Image.Image, Box]:
    """The changed photo, and where the face is in it."""
    if name == "framing":
        window = face.grown(severity).rounded().clipped(image.size)
        return image.crop(window.corners), face.moved(-window.x, -window.y)
    if name == "resolution":
        width, height = (max(round(side * severity), 1) for side in image.size)
        return image.resize((width, height)), face.scaled(severity)
    return _CHANGES[name](image, severity), face
