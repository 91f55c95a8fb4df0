"""A stand-in person who turns their head on request, and photos that only pretend to."""

from functools import cache

import numpy as np
from helpers import portrait
from PIL import Image

# The nose's tip and the eye distance in `portrait()`.
_NOSE, _EYES = (325, 203), 69
_POSES = {"turn_left": (30, 0), "turn_right": (-30, 0), "look_up": (0, 25), "look_down": (0, -25)}


def obey(prompt):
    """The yaw and pitch that a prompt asks for."""
    return _POSES.get(prompt, (0, 0))


def turned(image, depth, centre, yaw, pitch, distance):
    """A relief, `depth` pixels toward the camera, turned about `centre`, seen from `distance`."""
    rows, columns = np.indices(depth.shape, np.float32)
    x, y, z = columns - centre[0], rows - centre[1], depth
    a, b = np.radians([yaw, pitch])
    x, z = x * np.cos(a) + z * np.sin(a), z * np.cos(a) - x * np.sin(a)
    y, z = y * np.cos(b) - z * np.sin(b), z * np.cos(b) + y * np.sin(b)
    zoom = distance / np.maximum(distance - z, 0.2 * distance)
    return _splat(image, x * zoom + centre[0], y * zoom + centre[1], z)


def _splat(image, x, y, z):
    """Draw each pixel at a new place."""
    x, y = np.rint(x).astype(int), np.rint(y).astype(int)
    order = np.argsort(z, axis=None)  # The nearest is drawn last.
    x, y, colours = x.ravel()[order], y.ravel()[order], np.asarray(image).reshape(-1, 3)[order]
    canvas = np.full((image.height + 4, image.width + 4, 3), 120, np.uint8)
    for right, down in (1, 1), (1, 0), (0, 1), (0, 0):  # Larger dots close the gaps.
        at = (y + down + 1).clip(0, image.height + 3), (x + right + 1).clip(0, image.width + 3)
        canvas[at] = colours
    return Image.fromarray(canvas[1:-3, 1:-3])


def photo(image, centre, yaw, pitch, radius=np.inf, distance=1200):
    """A print tipped in the hand, and bent round an upright cylinder of `radius` pixels."""
    across = np.minimum(np.abs(np.arange(image.width) - centre[0]) / radius, 0.9)
    depth = (np.sqrt(1 - across**2) - 1) * radius if np.isfinite(radius) else 0 * across
    return turned(image, np.tile(depth, (image.height, 1)), centre, yaw, pitch, distance)


@cache
def _posed(yaw, pitch):
    """The portrait as a relief with a head and a nose, where nearer pixels move further."""
    image = portrait()
    rows, columns = np.indices((image.height, image.width), np.float32)

    def bump(x, y, width, height):
        return np.exp(-(((columns - x) / width) ** 2) - ((rows - y) / height) ** 2)

    x, y = _NOSE
    depth = _EYES * (1.1 * bump(x + 3, y - 10, 75, 120) + 0.65 * bump(x + 3, y - 2, 28, 34))
    right, up = depth * np.tan(np.radians(yaw)), depth * np.tan(np.radians(pitch))
    return np.asarray(_splat(image, columns + right, rows - up, depth))


def head(yaw=0, pitch=0, seed=0):
    """A camera's frame of the stand-in. Each seed gives other sensor noise."""
    noise = np.random.default_rng(seed).integers(-3, 4, (480, 640, 1), np.int16)
    return Image.fromarray((_posed(round(yaw), round(pitch)) + noise).clip(0, 255).astype(np.uint8))


def toward(pose, goal, step=0.5):
    """The next pose on the way, `step` of a whole move further. A head that jumps is a cut."""
    limits = step * np.array([30, 25])
    return tuple((pose + np.clip(np.subtract(goal, pose), -limits, limits)).tolist())
