"""Whether one frame's face carries on from the last, judged without the classifier."""

import math
from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box, Pose
from unspoof.media.warp import Points, warp

_SIDE, _EDGE = 24, 5
_SPAN = 1.25  # From the face's middle to the patch's edge, in heights from mouth to eyes.
_MIN_OVERLAP = 0.2
# Two people before one backdrop correlate by 0.81 at most. One person's frames lose this a degree.
_MIN_CORRELATION, _LOSS_A_DEGREE = 0.87, 0.012
_MAX_COLOUR_CHANGE = 0.1  # As a share, in each channel.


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
        shape = _SIDE, _SIDE, 3
        patches = [np.frombuffer(own.patch, np.uint8).reshape(shape) for own in (self, earlier)]
        # The middle alone too, which a face pasted into the same head changes most.
        middles = [patch[_EDGE:-_EDGE, _EDGE:-_EDGE] for patch in patches]
        new, old = (np.log(middle.mean((0, 1)) + 10) for middle in middles)
        needed = _MIN_CORRELATION - _LOSS_A_DEGREE * min(self._degrees_from(earlier), 20)
        correlation = min(_correlation(*patches), _correlation(*middles))
        return bool(correlation > needed and np.abs(new - old).max() < _MAX_COLOUR_CHANGE)

    def _degrees_from(self, other: Self) -> float:
        return math.dist(self.pose[:2], other.pose[:2])


def _correlation(*patches: NDArray[np.uint8]) -> float:
    new, old = ((patch - patch.mean((0, 1))).ravel() for patch in patches)
    return float(new @ old / (np.linalg.norm(new) * np.linalg.norm(old) + 1e-9))
