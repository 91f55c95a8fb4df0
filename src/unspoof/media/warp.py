"""Sampling an image through a projective map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Points = NDArray[np.float64]  # Rows of x and y.
Matrix = NDArray[np.floating[Any]]  # 3 by 3, acting on columns of x, y and 1.


def project(matrix: Matrix, points: Points) -> Points:
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / moved[:, 2:]


def warp(image: Image.Image, to_image: Matrix, size: tuple[int, int]) -> Image.Image:
    """`to_image` maps the result's points to the image's. Outside the image is black."""
    corners = project(to_image, np.array([[0, 0], [size[0], 0], size, [0, size[1]]], float))
    # Transforms do not filter, so the part that shows is shrunk first.
    factor = int(np.ptp(corners, axis=0).min() / max(size) + 0.25)
    left, top = np.floor(corners.min(0)).clip(0, image.size).astype(int).tolist()
    right, bottom = np.ceil(corners.max(0)).clip(0, image.size).astype(int).tolist()
    if factor > 1 and right > left and bottom > top:
        image = image.reduce(factor, (left, top, right, bottom))
        to_image = np.array([[1, 0, -left], [0, 1, -top], [0, 0, factor]]) @ to_image
    terms = (to_image / to_image[2, 2]).ravel()[:8].tolist()
    method = Image.Transform.PERSPECTIVE if any(terms[6:]) else Image.Transform.AFFINE
    return image.transform(size, method, terms, Image.Resampling.BILINEAR)
