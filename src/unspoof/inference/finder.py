"""The face finder: a centre heat map with a box at every cell."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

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
_QUICK_SIDE = 160
# Confidences, chosen on dev frames both upright and turned.
_SURELY_UPRIGHT = 0.8
_MIN_TURNED = 0.5
_TURNED_MARGIN = 0.1


class Found(NamedTuple):
    faces: list[Box]  # Largest first.
    confidence: float  # The strongest cell's.


class FaceFinder:
    """A thorough finder looks at a larger frame, and at its mirror image too, for fainter faces."""

    def __init__(
        self, graph: Path, thorough: bool = False, threads: int = 1, device: Device = "cpu"
    ) -> None:
        self._session = open_session(graph, 1, device)
        # A second thread takes the mirror image.
        self._thorough, self._parallel = thorough, threads > 1

    def find(self, image: Image.Image, threshold: float | None = None) -> list[Box]:
        """The upright faces in an RGB image, largest first."""
        return self._look(image, self._thorough, threshold).faces

    def find_turned(self, image: Image.Image) -> tuple[int, list[Box]]:
        """The quarter turns anticlockwise that set the faces upright, and their boxes then."""
        faces, confidence = self._look(image, self._thorough)
        if confidence >= _SURELY_UPRIGHT:
            return 0, faces
        small = image.reduce(max(min(image.size) // _QUICK_SIDE, 1))
        quick = [self._look(small.rotate(90 * n, expand=True), False).confidence for n in range(4)]
        turns = int(np.argmax(quick))
        if quick[turns] < max(_MIN_TURNED, max(quick[0], confidence) + _TURNED_MARGIN):
            return 0, faces
        return turns, self.find(image.rotate(90 * turns, expand=True))

    def _look(self, image: Image.Image, thorough: bool, threshold: float | None = None) -> Found:
        side, usual = (256, 0.35) if thorough else (_QUICK_SIDE, 0.45)
        zoom = side / max(min(image.size), max(image.size) / _MAX_ASPECT)
        width, height = (max(round(own * zoom / STRIDE), 1) * STRIDE for own in image.size)
        pixels = np.asarray(image.resize((width, height), _filter(zoom, thorough)))
        scores, boxes = self._cells(pixels, thorough)
        stretch = np.array([image.width / width, image.height / height] * 2)
        faces = merge_cells(scores.ravel(), boxes.reshape(-1, 4) * stretch, threshold or usual)
        # The margin keeps a face that is just in range when its box comes out small.
        smallest = 0.8 * SMALLEST_FACE * min(image.size)
        faces = sorted((f for f in faces if max(f.w, f.h) >= smallest), key=lambda f: -f.area)
        return Found(faces, float(scores.max()))

    def _cells(
        self, pixels: NDArray[np.uint8], thorough: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        def run(step: int) -> Any:
            return self._session.run(None, {"pixels": pixels[None, :, ::step]})

        if not thorough:
            scores, boxes = run(1)
            return scores, boxes
        with ThreadPoolExecutor(1) as helper:
            mirror = helper.submit(run, -1).result if self._parallel else partial(run, -1)
            (scores, boxes), mirrored = run(1), mirror()
        other_scores, other_boxes = (cells[:, :, ::-1] for cells in mirrored)
        other_boxes[..., 0] = pixels.shape[1] - other_boxes[..., 0]
        trust = (other_scores / (scores + other_scores + 1e-9))[..., None]
        return (scores + other_scores) / 2, boxes + trust * (other_boxes - boxes)

    def confirm(self, image: Image.Image, box: Box) -> tuple[int, list[Box]]:
        """As `find_turned`, but only our own box for the face that `box` points at, if any."""
        region = box.grown(3).rounded().clipped(image.size)
        if min(region.w, region.h) < 1:
            return 0, []
        turns, faces = self.find_turned(cut_out(image, region))
        region, box = region.turned(image.size, turns), box.turned(image.size, turns)
        best = max((face.moved(region.x, region.y) for face in faces), key=box.iou, default=None)
        return turns, [best] if best and best.iou(box) >= 0.25 else []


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
