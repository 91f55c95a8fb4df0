"""Five landmarks and the head's pose, from a small network on the face."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from unspoof.geometry import Box, Pose
from unspoof.inference.runtime import Device, open_session
from unspoof.media.warp import Matrix, Points, project, warp

_MARGIN = 1.15


def face_window(face: Box) -> Matrix:
    """From the network's input, as a unit square, to the image."""
    side = _MARGIN * max(face.w, face.h)
    x, y = face.centre
    return np.array([[side, 0, x - side / 2], [0, side, y - side / 2], [0, 0, 1]])


def window_pixels(image: Image.Image, window: Matrix, size: int) -> Image.Image:
    return warp(image, window @ np.diag([1 / size, 1 / size, 1]), (size, size))


class Marks(NamedTuple):
    points: Points
    pose: Pose


class Landmarker:
    def __init__(self, graph: Path, device: Device = "cpu") -> None:
        self._session = open_session(graph, 1, device)
        self._size = self._session.get_inputs()[0].shape[1]

    def locate(self, image: Image.Image, face: Box) -> Marks:
        window = face_window(face)
        pixels = np.asarray(window_pixels(image, window, self._size))
        points, angles = self._session.run(None, {"pixels": pixels[None]})
        points = project(window, points[0])
        across, down = points[1] - points[0]
        yaw, pitch = angles[0].tolist()
        return Marks(points, Pose(yaw, pitch, math.degrees(math.atan2(down, across))))
