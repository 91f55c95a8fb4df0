"""Telling a head's movement from a photo's, by how the nose moves against the rest of the face."""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np

from unspoof.media.warp import Points

Move = Literal["turn_left", "turn_right", "look_up", "look_down"]
MOVES: tuple[Move, ...] = get_args(Move)

# About 25 degrees to the side, and 18 up or down.
_TURN, _NOD = 0.225, 0.145
# A head that looks up is foreshortened much as a photo is.
_TURN_DISCOUNT, _NOD_DISCOUNT = 0.8, 0.15
_CENTRED = 0.125
_ASYMMETRY = 0.06  # How far off centre a nose may be when its owner looks ahead.


class Shape(NamedTuple):
    """The nose in the affine frame of the eyes and mouth, which tipping a flat photo preserves."""

    across: float  # In eye distances, to the image's right.
    down: float  # From 0 at the eyes to 1 at the mouth.
    aspect: float  # The log of that frame's width over its height.

    @classmethod
    def of(cls, points: Points) -> "Shape | None":
        """None for points that are no face's."""
        origin = points[:2].mean(0)
        axes = np.array([points[1] - points[0], points[3:].mean(0) - origin]).T
        if not (np.isfinite(points).all() and (area := float(np.linalg.det(axes))) > 1):
            return None
        across, down = np.linalg.solve(axes, points[2] - origin).tolist()
        return cls(across, down, math.log(axes[:, 0] @ axes[:, 0] / area))

    def is_near(self, other: "Shape", limit: float = _CENTRED) -> bool:
        return max(abs(self.across - other.across), abs(self.down - other.down)) < limit


def move_made(shape: Shape, rest: Shape) -> Move | None:
    """The move from `rest` that a shape shows, if any.

    A bent photo has some depth too, but must be tipped much further than a head to shift its nose
    as far. So part of what the face has narrowed by is taken off the shift.
    """
    across, down, widened = (now - then for now, then in zip(shape, rest, strict=True))
    side = math.copysign(1, across)
    # From the true middle too, so that starting off to one side gains nothing.
    turn = min(abs(across), side * shape.across + _ASYMMETRY) - _TURN_DISCOUNT * max(-widened, 0)
    if abs(across) / _TURN >= abs(down) / _NOD:
        return None if turn < _TURN else "turn_left" if side > 0 else "turn_right"
    nod = abs(down) - _NOD_DISCOUNT * max(widened, 0)
    return None if nod < _NOD else "look_down" if down > 0 else "look_up"
