"""What cameras and rooms do to any scene. Both classes get it, so it never predicts the label."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from unspoof.geometry import Box
from unspoof.scoring.degrade import add_noise, recompress
from unspoof.synthetic.tones import apply_curves, log_uniform
from unspoof.training.datasets.draws import Rng


def _toned(
    image: Image.Image, gamma: float, haze: float, gains: NDArray[np.float64]
) -> Image.Image:
    return apply_curves(image, (haze + (1 - haze) * np.linspace(0, 1, 256) ** gamma) * gains)


def shift_tones(image: Image.Image, rng: Rng) -> Image.Image:
    """Casts and haze as strong as a screen's, so that a network must look for more than colour."""
    image = ImageEnhance.Color(image).enhance(np.exp(rng.normal(0, 0.3)))
    haze = np.clip(rng.normal(0, 0.12), 0, 0.4)
    gamma = np.exp(rng.normal(0, 0.2))
    gains = np.exp(rng.normal(0, 0.05, (3, 1)) + rng.normal(0, 0.1))
    return _toned(image, gamma, haze, gains)


def relight(image: Image.Image, face: Box, rng: Rng) -> Image.Image:
    """Light that rooms really have: a monitor's blue, hard contrast, a coloured lamp or haze.

    `face` is in fractions of the image.
    """
    kind = rng.random()
    if kind < 0.12:
        gains = np.array(
            [[rng.uniform(0.55, 0.9)], [rng.uniform(0.8, 1)], [rng.uniform(1.05, 1.45)]]
        )
        lit = _toned(image, rng.uniform(0.9, 1.3), 0, gains * rng.uniform(0.7, 1.1))
        if rng.random() < 0.55:
            return lit
        glow = Image.new("L", (24, 24))  # A monitor reaches the face, and not the room.
        ImageDraw.Draw(glow).ellipse(face.grown(rng.uniform(1.1, 2)).scaled(24).corners, 255)
        glow = glow.filter(ImageFilter.GaussianBlur(1.5)).resize(image.size)
        return Image.composite(
            lit, ImageEnhance.Brightness(image).enhance(rng.uniform(0.3, 1)), glow
        )
    if kind < 0.24:
        image = ImageEnhance.Contrast(image).enhance(rng.uniform(1.25, 2.1))
        return ImageEnhance.Brightness(image).enhance(log_uniform(rng, 0.8, 1.25))
    return shift_tones(image, rng) if kind < 0.36 else image


def vary_camera(image: Image.Image, rng: Rng, strength: float = 1) -> Image.Image:
    """Another exposure, white balance, lens, sensor and codec. `strength` scales the tones."""
    dim = rng.random() < 0.15
    if dim or rng.random() < 0.8:
        gain = log_uniform(rng, 0.3, 0.7) if dim else log_uniform(rng, 0.75, 1.3) ** strength**0.5
        # Mostly warm to cool: stronger casts than these are a sign of a screen.
        balance = np.exp(rng.normal(0, 0.025 * strength) * np.array([[1], [0], [-1]]))
        balance *= np.exp(rng.normal(0, 0.01 * strength, (3, 1)))
        haze = rng.uniform(0, 0.08 * strength) * (rng.random() < 0.15 * strength)
        gamma = log_uniform(rng, 0.8, 1.25) ** strength**0.5
        image = _toned(image, gamma, haze, gain * balance)
        image = ImageEnhance.Color(image).enhance(log_uniform(rng, 0.75, 1.15) ** strength**0.5)
    lens = rng.random()
    if lens < 0.2:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.0)))
    elif lens < 0.4:
        shrink = rng.uniform(0.45, 0.9)
        small = image.resize((round(image.width * shrink), round(image.height * shrink)))
        image = small.resize(image.size, Image.Resampling.BILINEAR)
    elif lens < 0.5:
        image = ImageEnhance.Sharpness(image).enhance(rng.uniform(1.2, 2.2))
    if rng.random() < (0.7 if dim else 0.25):
        image = add_noise(image, rng.uniform(1, 5), rng)
    if rng.random() < 0.3:
        image = recompress(image, int(rng.integers(55, 96)))
    return image


def with_torch_seed(
    transform: Callable[[Image.Image], Image.Image], image: Image.Image, rng: Rng
) -> Image.Image:
    """Run a torchvision transform on our random stream, leaving PyTorch's as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        return transform(image)
