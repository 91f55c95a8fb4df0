"""Whether one frame's face carries on from the last, judged without the classifier."""

import math
from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np
from PIL import Image

from unspoof.geometry import Box, Pose
from unspoof.media.warp import Points, warp

_SIDE = 24
_SPAN = 1.25  # From the face's middle to the patch's edge, in heights from mouth to eyes.
_MIN_OVERLAP = 0.2
# Two people before one backdrop correlate by 0.81 at most. One person's frames lose this a degree.
_MIN_CORRELATION, _LOSS_A_DEGREE = 0.84, 0.012


class Sighting(msgspec.Struct, frozen=True):
    """The followed face in one frame. Boxes are in the given frame's pixels."""

    time: float
    box: Box
    pose: Pose
    patch: bytes  # The face, upright and tiny.
    others: Sequence[Box]

    @classmethod
    def patch_of(cls, image: Image.Image, points: Points) -> bytes:
        eyes, mouth = points[:2].mean(0), points[3:].mean(0)
        down = mouth - eyes
        axes = np.array([[down[1], -down[0]], down]).T * _SPAN
        to_image = np.eye(3)
        to_image[:2] = np.column_stack([axes * 2 / _SIDE, (eyes + mouth) / 2 - axes.sum(1)])
        return warp(image, to_image, (_SIDE, _SIDE)).tobytes()

    def successor(self, boxes: Sequence[Box]) -> int | None:
        """The index of the box in this face's place, or of a new one of its size if it has gone."""
        overlaps = [self.box.iou(box) for box in boxes]
        for index in sorted(range(len(boxes)), key=lambda index: -overlaps[index]):
            box = boxes[index]
            known = max((box.iou(other) for other in self.others), default=0)
            alike = 0.4 < box.area / self.box.area < 2.5
            if overlaps[index] >= max(known, _MIN_OVERLAP) or (alike and known < _MIN_OVERLAP):
                return index
        return None

    def is_cut_from(self, earlier: Self) -> bool:
        """Whether it moved, or turned to or from the camera, faster than a head can."""
        seconds = self.time - earlier.time
        distance = math.dist(self.box.centre, earlier.box.centre) / earlier.box.h
        frontal = min(math.hypot(*each.pose[:2]) for each in (self, earlier)) < 20
        turned = frontal and self._degrees_from(earlier) > 22 + 160 * seconds
        return turned or distance > 0.6 + 3 * seconds

    def carries_on(self, earlier: Self) -> bool:
        """Whether the two surely show one face. Blur or a passing hand can make it unsure."""
        patches = [np.frombuffer(each.patch, np.uint8).reshape(-1, 3) for each in (self, earlier)]
        new, old = ((patch - patch.mean(0)).ravel() for patch in patches)
        needed = _MIN_CORRELATION - _LOSS_A_DEGREE * min(self._degrees_from(earlier), 20)
        return bool(new @ old > needed * np.linalg.norm(new) * np.linalg.norm(old))

    def _degrees_from(self, other: Self) -> float:
        return math.dist(self.pose[:2], other.pose[:2])
