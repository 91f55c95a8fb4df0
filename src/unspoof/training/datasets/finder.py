"""Scenes for the face finder: photos with and without faces, zoomed, turned and overlaid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from unspoof.data.manifest import Sample
from unspoof.errors import UnspoofError
from unspoof.geometry import Box
from unspoof.synthetic.placement import Placement
from unspoof.synthetic.tones import log_uniform
from unspoof.training.augment.photometric import vary_camera
from unspoof.training.datasets.draws import Example, Rng
from unspoof.training.datasets.sampling import Pool, read_frame
from unspoof.training.models.finder import CELL

_MIN_HEIGHT = 13  # Smaller faces are neither rewarded nor punished.


def faces_by_photo(samples: Sequence[Sample]) -> dict[str, list[Box]]:
    faces: dict[str, list[Box]] = {}
    for sample in samples:
        faces.setdefault(sample.path, []).extend([sample.box] if sample.box else [])
    return faces


class FinderExamples:
    def __init__(self, samples: Sequence[Sample], size: int) -> None:
        self._size = size
        self._faces = faces_by_photo(samples)
        photos = list({sample.path: sample for sample in samples}.values())
        with_face = [photo for photo in photos if self._faces[photo.path]]
        without = [photo for photo in photos if not self._faces[photo.path]]
        if not with_face or not without:
            raise UnspoofError(
                "the face finder needs train rows with a box (x, y, w, h) "
                "and train rows without one, for photos that show no face"
            )
        self._people = Pool(with_face, _origin)
        self._things = Pool(without, _origin)

    def __call__(self, rng: Rng, index: int) -> Example:
        canvas = Image.new("RGB", (self._size, self._size), tuple(rng.integers(0, 256, 3).tolist()))
        faces: list[Box] = []
        kind = rng.random()
        if kind < 0.45:  # A whole frame, as a camera gives it.
            faces = self._add(canvas, faces, self._people, rng, inset=False)
        else:
            faces = self._add(canvas, faces, self._things, rng, inset=False)
        for _ in range(rng.integers(1, 4) if kind > 0.62 else int(rng.random() < 0.25)):
            pool = self._people if rng.random() < 0.8 else self._things
            faces = self._add(canvas, faces, pool, rng, inset=True)
        if rng.random() < 0.5:
            canvas = ImageOps.mirror(canvas)
            faces = [face._replace(x=self._size - face.x - face.w) for face in faces]
        if rng.random() < 0.05:
            canvas = canvas.convert("L").convert("RGB")
        return {
            "pixels": np.array(vary_camera(canvas, rng, strength=2)),
            **targets(faces, self._size),
        }

    def _add(
        self, canvas: Image.Image, faces: list[Box], pool: Pool, rng: Rng, inset: bool
    ) -> list[Box]:
        """Draw one more photo, and return the faces that now show."""
        sample, size = pool.draw(rng), self._size
        frame = read_frame(sample, 120 if inset else 220)
        photo = frame.image
        boxes = [box.scaled(frame.scale) for box in self._faces[sample.path]]
        target = (rng.uniform(0.08, 0.92) * size, rng.uniform(0.08, 0.92) * size)
        anchor = boxes[rng.integers(len(boxes))] if boxes else Box(0, 0, *photo.size).grown(0.4)
        if inset:
            zoom = log_uniform(rng, 14, 0.4 * size) / anchor.h
            region = anchor.grown(rng.uniform(1.6, 3.5)).rounded().clipped(photo.size)
            if not region.area:
                return faces
            photo, anchor = photo.crop(region.corners), anchor.moved(-region.x, -region.y)
            boxes = [box.moved(-region.x, -region.y) for box in boxes]
            boxes = [box for box in boxes if box.clipped(photo.size).area > 0.4 * box.area]
        else:
            zoom = size / min(photo.size) * log_uniform(rng, 0.6 if boxes else 0.9, 1.7)
            zoom = min(zoom, 1.25 * size / anchor.h)
            if not boxes or anchor.h * zoom > 0.6 * size:
                target = (rng.uniform(0.35, 0.65) * size, rng.uniform(0.35, 0.65) * size)
        placement = Placement(anchor.centre, target, zoom, rng.normal(0, 11))
        placed = [placement.box(box) for box in boxes]
        if inset and any(placement.box(anchor).grown(1.6).iou(face) > 0.1 for face in faces):
            return faces
        cover = placement.paste(photo, canvas)
        return [face for face in faces if not _hidden(face, cover)] + placed


def _origin(sample: Sample) -> str:
    return sample.source or str(Path(sample.path).parent)


def _hidden(face: Box, cover: Image.Image) -> bool:
    return bool(np.asarray(cover.crop(face.corners).resize((4, 4))).mean() > 128)


def targets(faces: Sequence[Box], size: int) -> Example:
    """For each cell: the heat, its weight, the box to predict and that box's weight."""
    centres = (np.arange(size // CELL, dtype=np.float32) + 0.5) * CELL
    heat = np.zeros((len(centres), len(centres)), np.float32)
    heat_weight, box_weight = np.ones_like(heat), np.zeros_like(heat)
    boxes = np.ones((*heat.shape, 4), np.float32)
    for face in sorted(faces, key=lambda face: -face.area):
        x, y = face.centre
        across = (centres - x) / max(0.16 * face.w, 0.55 * CELL)
        down = (centres - y) / max(0.16 * face.h, 0.55 * CELL)
        bump = np.exp(-(across[None] ** 2 + down[:, None] ** 2) / 2)
        if face.h < _MIN_HEIGHT or not (0 <= x < size and 0 <= y < size):
            heat_weight[(bump > 0.02) & (heat < 0.1)] = 0
            continue
        bump /= bump.max()
        own = (bump > heat) & (bump > 0.02)
        heat[own] = bump[own]
        boxes[own] = x, y, face.w, face.h
        # Each face counts the same, however many cells it covers.
        heat_weight[own] = min(6 / bump.sum(), 2)
        box_weight[own] = (bump**2 / (bump**2).sum())[own]
    return {"heat": heat, "heat_weight": heat_weight, "boxes": boxes, "box_weight": box_weight}
