"""The face finder: a centre heat map with a box at every cell."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box
from unspoof.inference.runtime import Device, open_session
from unspoof.media.images import cut_out

STRIDE = 32  # Input sides are multiples of the network's coarsest stride.
SMALLEST_FACE = 0.1  # Longer side of a face over the shorter side of the frame.
_VOTING_THRESHOLD = 0.2
_MAX_ASPECT = 8
_QUICK_SIDE, _THOROUGH_SIDE = 160, 192
# Confidences, chosen on dev frames both upright and turned.
_SURELY_UPRIGHT = 0.82
_THRESHOLD = 0.5
_TURNED_MARGIN = 0.03


class FaceFinder:
    """A thorough finder looks at a larger frame, for fainter faces."""

    def __init__(
        self, graph: Path, thorough: bool = False, device: Device = "cpu", threads: int = 1
    ) -> None:
        self._session, self._thorough = open_session(graph, threads, device), thorough

    def find(self, image: Image.Image, threshold: float = _THRESHOLD) -> list[Box]:
        """The faces in an RGB image, largest first."""
        return _faces(*self._cells(image, self._thorough), image.size, threshold)

    def find_turned(self, image: Image.Image) -> tuple[int, list[Box]]:
        """The quarter turns anticlockwise that set the faces upright, and their boxes then."""
        scores, boxes = self._cells(image, self._thorough)
        if scores.max() < _SURELY_UPRIGHT:
            small = image.reduce(max(min(image.size) // _QUICK_SIDE, 1))
            turned = (small.rotate(90 * turns, expand=True) for turns in range(4))
            best = [self._cells(each, thorough=False)[0].max() for each in turned]
            turns = int(np.argmax(best))
            if best[turns] >= max(_THRESHOLD, max(best[0], scores.max()) + _TURNED_MARGIN):
                return turns, self.find(image.rotate(90 * turns, expand=True))
        return 0, _faces(scores, boxes, image.size, _THRESHOLD)

    def _cells(
        self, image: Image.Image, thorough: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        side = _THOROUGH_SIDE if thorough else _QUICK_SIDE
        zoom = side / max(min(image.size), max(image.size) / _MAX_ASPECT)
        width, height = (max(round(own * zoom / STRIDE), 1) * STRIDE for own in image.size)
        pixels = np.asarray(image.resize((width, height), _filter(zoom, thorough)))
        scores, boxes = self._session.run(None, {"pixels": pixels[None]})
        stretch = np.array([image.width / width, image.height / height] * 2)
        return scores.ravel(), boxes.reshape(-1, 4) * stretch

    def confirm(self, image: Image.Image, box: Box) -> tuple[int, list[Box]]:
        """As `find_turned`, but only our own box for the face that `box` points at, if any."""
        region = box.grown(3).rounded().clipped(image.size)
        if min(region.w, region.h) < 1:
            return 0, []
        turns, faces = self.find_turned(cut_out(image, region))
        region, box = region.turned(image.size, turns), box.turned(image.size, turns)
        best = max((face.moved(region.x, region.y) for face in faces), key=box.iou, default=None)
        return turns, [best] if best and best.iou(box) >= 0.25 else []


def _faces(
    scores: NDArray[np.float32], boxes: NDArray[np.float64], size: tuple[int, int], threshold: float
) -> list[Box]:
    # Where nothing is plainly a face, a fainter one is better than none.
    faces = merge_cells(scores, boxes, threshold) or merge_cells(scores, boxes, 0.8 * threshold)
    # The margin keeps a face that is just in range when its box comes out small.
    smallest = 0.8 * SMALLEST_FACE * min(size)
    return sorted((f for f in faces if max(f.w, f.h) >= smallest), key=lambda f: -f.area)


def _filter(zoom: float, thorough: bool) -> Image.Resampling:
    if zoom >= 1:
        return Image.Resampling.BICUBIC
    # A quick look skips the filter on a slight shrink, where it hardly helps.
    return Image.Resampling.NEAREST if not thorough and zoom > 0.65 else Image.Resampling.BOX


def merge_cells(
    scores: NDArray[np.float32], boxes: NDArray[np.float64], threshold: float
) -> list[Box]:
    """One box a face: cells whose centres agree with the strongest cell's vote on its box."""
    voters = scores > _VOTING_THRESHOLD
    scores, cells = scores[voters], boxes[voters]
    faces: list[Box] = []
    while len(scores) and scores.max() >= threshold:
        best = cells[scores.argmax()]
        agree = (np.abs(cells[:, :2] - best[:2]) <= 0.35 * best[2:]).all(axis=1)
        agree[scores.argmax()] = True
        weights = scores[agree] ** 2
        x, y, w, h = (weights @ cells[agree] / weights.sum()).tolist()
        face = Box(x - w / 2, y - h / 2, w, h)
        if all(face.iou(other) < 0.35 for other in faces):
            faces.append(face)
        scores, cells = scores[~agree], cells[~agree]
    return faces
