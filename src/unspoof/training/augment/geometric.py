"""Mirroring, turning and reframing a view, with its box and planes."""

import math
from collections.abc import Callable
from dataclasses import replace

from PIL import Image, ImageOps

from unspoof.geometry import Box, window_on
from unspoof.inference.crop import View
from unspoof.training.augment.photometric import log_uniform
from unspoof.training.augment.placement import Placement
from unspoof.training.datasets.draws import Rng
from unspoof.training.datasets.scenes import Scene


def each_layer(view: View, change: Callable[[Image.Image], Image.Image], face: Box) -> View:
    """Move the colour image and the planes together."""
    return View(change(view.image), face, tuple(map(change, view.planes)))


def mirror(view: View) -> View:
    face = view.face
    return each_layer(view, ImageOps.mirror, face._replace(x=1 - face.x - face.w))


def rotate(view: View, degrees: float) -> View:
    """Turn anticlockwise about the middle, leaving black corners."""
    face = Placement((0.5, 0.5), (0.5, 0.5), 1, -degrees).box(view.face)
    return each_layer(view, lambda layer: layer.rotate(degrees, Image.Resampling.BICUBIC), face)


def reframe(view: View, window: Box, size: int) -> View:
    """Show only `window`, in fractions of the view. Outside the view is black."""
    corners = window.scaled(view.image.width).corners

    def cut(layer: Image.Image) -> Image.Image:
        return layer.crop(corners).resize((size, size), Image.Resampling.BILINEAR)

    return each_layer(view, cut, view.face.within(window))


def framed_view(scene: Scene, scale: float, size: int, rng: Rng) -> View:
    """Another detector's box, another distance and a tilt, with no trace at the edges."""
    face = scene.face.grown(log_uniform(rng, 0.92, 1.08))
    face = face.moved(*(rng.normal(0, 0.04, 2) * face[2:]))
    if rng.random() < 0.25:
        scale = log_uniform(rng, min(scene.closest, scale), scale)
    else:
        scale *= rng.uniform(0.88, 1.15)
    scene = replace(scene, face=face)
    if rng.random() < 0.35 and not scene.planes:
        scene = _reshaped(scene, rng.choice([3 / 4, 1, 4 / 3]))
    if rng.random() < 0.25:
        degrees = rng.uniform(-10, 10)
        margin = math.cos(math.radians(degrees)) + abs(math.sin(math.radians(degrees)))
        view = rotate(scene.view(scale * margin, 2 * size), degrees)
        view = reframe(view, Box(0, 0, 1, 1).grown(0.98 / margin), size)
    else:
        view = scene.view(scale, size)
    return mirror(view) if rng.random() < 0.5 else view


def _reshaped(scene: Scene, aspect: float) -> Scene:
    """The frame cut to another shape, as a source's own shape would give its label away."""
    width, height = scene.image.size
    w, h = min(width, height * aspect), min(height, width / aspect)
    window = window_on(scene.face, w, h, scene.image.size).rounded().clipped(scene.image.size)
    return Scene(scene.image.crop(window.corners), scene.face.moved(-window.x, -window.y))
