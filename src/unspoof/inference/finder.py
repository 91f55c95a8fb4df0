"""The face finder: a centre heat map with a box at every cell."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box
from unspoof.inference.runtime import Device, open_session

STRIDE = 32  # Input sides are multiples of the network's coarsest stride.
SMALLEST_FACE = 0.1  # Longer side of a face over the shorter side of the frame.
_VOTING_THRESHOLD = 0.2
_MAX_ASPECT = 8


class FaceFinder:
    """A thorough finder looks at a larger frame, and at its mirror image too, for fainter faces."""

    def __init__(
        self,
        graph: Path,
        thorough: bool = False,
        threads: int | None = None,
        device: Device = "cpu",
    ) -> None:
        # A thorough finder spends its second thread on the mirror image.
        self._session = open_session(graph, 1 if thorough else threads, device)
        self._thorough, self._parallel = thorough, threads != 1
        self._side, self._threshold = (256, 0.35) if thorough else (160, 0.45)

    def find(self, image: Image.Image, threshold: float | None = None) -> list[Box]:
        """The faces in an RGB image, largest first."""
        zoom = self._side / max(min(image.size), max(image.size) / _MAX_ASPECT)
        width, height = (max(round(side * zoom / STRIDE), 1) * STRIDE for side in image.size)
        scores, boxes = self._cells(np.asarray(image.resize((width, height), self._filter(zoom))))
        stretch = np.array([image.width / width, image.height / height] * 2)
        faces = merge_cells(
            scores.ravel(), boxes.reshape(-1, 4) * stretch, threshold or self._threshold
        )
        # The margin keeps a face that is just in range when its box comes out small.
        least = 0.8 * SMALLEST_FACE * min(image.size)
        return sorted((f for f in faces if max(f.w, f.h) >= least), key=lambda f: -f.area)

    def _filter(self, zoom: float) -> Image.Resampling:
        if zoom >= 1:
            return Image.Resampling.BICUBIC
        # A quick look skips the filter on a slight shrink, where it hardly helps.
        rough = not self._thorough and zoom > 0.65
        return Image.Resampling.NEAREST if rough else Image.Resampling.BOX

    def _cells(self, pixels: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        def run(step: int) -> Any:
            return self._session.run(None, {"pixels": pixels[None, :, ::step]})

        if not self._thorough:
            scores, boxes = run(1)
            return scores, boxes
        with ThreadPoolExecutor(1) as helper:
            mirror = helper.submit(run, -1).result if self._parallel else partial(run, -1)
            (scores, boxes), mirrored = run(1), mirror()
        other_scores, other_boxes = (cells[:, :, ::-1] for cells in mirrored)
        other_boxes[..., 0] = pixels.shape[1] - other_boxes[..., 0]
        trust = (other_scores / (scores + other_scores + 1e-9))[..., None]
        return (scores + other_scores) / 2, boxes + trust * (other_boxes - boxes)

    def confirm(self, image: Image.Image, box: Box) -> Box | None:
        """Our own box for the face that `box` points at, or None where it holds no face."""
        region = box.grown(3).rounded().clipped(image.size)
        if min(region.w, region.h) < 1:
            return None
        faces = [face.moved(region.x, region.y) for face in self.find(image.crop(region.corners))]
        best = max(faces, key=box.iou, default=None)
        return best if best and best.iou(box) >= 0.25 else None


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
