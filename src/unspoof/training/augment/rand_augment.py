"""RandAugment, with the face's box and the planes following each move.

torchvision's takes no box. These are its 14 operations, two a view, at its magnitude 6 of 30.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from unspoof.inference.crop import View
from unspoof.training.augment.geometric import each_layer, rotate
from unspoof.training.datasets.draws import Rng

Operation = Callable[[View, float], View]  # The number is the magnitude, with a random sign.
_MAGNITUDE = 6 / 30


def _moved(view: View, shear: tuple[float, float], shift: tuple[float, float]) -> View:
    """`shift` is in fractions of the view."""
    forward = np.array([[1, shear[0], shift[0]], [shear[1], 1, shift[1]], [0, 0, 1]])
    backward = np.linalg.inv(forward)[:2] * [1, 1, view.image.width]
    centre = np.array([*view.face.centre, 1])
    across, down, _ = (forward @ centre - centre).tolist()

    def move(layer: Image.Image) -> Image.Image:
        return layer.transform(layer.size, Image.Transform.AFFINE, backward.ravel().tolist())

    return each_layer(view, move, view.face.moved(across, down))


def _recoloured(change: Callable[[Image.Image, float], Image.Image]) -> Operation:
    return lambda view, amount: replace(view, image=change(view.image, amount))


def _enhanced(kind: Any) -> Operation:
    return _recoloured(lambda image, amount: kind(image).enhance(1 + 0.9 * amount))


OPERATIONS: tuple[Operation, ...] = (
    lambda view, amount: view,
    lambda view, amount: _moved(view, (0.3 * amount, 0), (0, 0)),
    lambda view, amount: _moved(view, (0, 0.3 * amount), (0, 0)),
    lambda view, amount: _moved(view, (0, 0), (0.45 * amount, 0)),
    lambda view, amount: _moved(view, (0, 0), (0, 0.45 * amount)),
    lambda view, amount: rotate(view, 30 * amount),
    _enhanced(ImageEnhance.Brightness),
    _enhanced(ImageEnhance.Color),
    _enhanced(ImageEnhance.Contrast),
    _enhanced(ImageEnhance.Sharpness),
    _recoloured(lambda image, amount: ImageOps.posterize(image, 8 - round(4 * abs(amount)))),
    _recoloured(lambda image, amount: ImageOps.solarize(image, round(255 * (1 - abs(amount))))),
    _recoloured(lambda image, _: ImageOps.autocontrast(image)),
    _recoloured(lambda image, _: ImageOps.equalize(image)),
)


def rand_augment(view: View, rng: Rng) -> View:
    for number in rng.integers(len(OPERATIONS), size=2):
        view = OPERATIONS[number](view, _MAGNITUDE * float(rng.choice([-1, 1])))
    return view
