"""Random amounts, and curves of tone."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def apply_curves(image: Image.Image, curves: NDArray[np.float64]) -> Image.Image:
    """Map each channel through its row of 256 levels between 0 and 1."""
    return image.point(np.rint(curves.clip(0, 1) * 255).astype(int).ravel().tolist())
