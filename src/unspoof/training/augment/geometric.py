"""Mirroring, turning and reframing a view, with its box and planes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from unspoof.geometry import Box
from unspoof.inference.crop import View
from unspoof.inference.spec import Crop
from unspoof.synthetic.placement import Placement
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import log_uniform
from unspoof.training.datasets.draws import Rng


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


def framed_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    """Another detector's box, another distance and a tilt, with no trace at the edges."""
    scale, face = crop.scale, scene.face.grown(log_uniform(rng, 0.92, 1.08))
    face = face.moved(*(rng.normal(0, 0.04, 2) * face[2:]))
    if rng.random() < 0.25:
        scale = log_uniform(rng, min(scene.closest, scale), scale)
    else:
        scale *= rng.uniform(0.88, 1.15)
    scene = replace(scene, face=face)
    whole = scene.closest == math.inf and crop.max_aspect is None  # Its label lies at its edges.
    if rng.random() < 0.35 and not (scene.planes or whole):
        # A source's own shape would give its label away.
        scene = scene.reshaped(rng.choice([3 / 4, 1, 4 / 3]))
    if rng.random() < 0.25 and not whole:
        degrees = rng.uniform(-10, 10)
        margin = math.cos(math.radians(degrees)) + abs(math.sin(math.radians(degrees)))
        view = rotate(scene.view(crop, scale=scale * margin, size=2 * crop.size), degrees)
        view = reframe(view, Box(0, 0, 1, 1).grown(0.98 / margin), crop.size)
    else:
        view = scene.view(crop, scale=scale)
    return mirror(view) if rng.random() < 0.5 else view


def reframed_scene(scene: Scene, rng: Rng) -> Scene:
    """The frame as another device would give it: a phone's shape, or a face at its edge."""
    kind, face = rng.random(), scene.face
    if scene.planes or scene.closest == math.inf or kind > 0.5:
        return scene
    if kind < 0.06:
        inside = rng.uniform(0, 0.35) * np.array(face[2:])
        left, top, right, bottom = np.add(face.corners, [*inside, *-inside])
        far = max(scene.image.size)
        sides = [Box(left, 0, far, far), Box(0, top, far, far), Box(0, 0, right, far)]
        cut = scene.part([*sides, Box(0, 0, far, bottom)][rng.integers(4)])
    else:
        cut = scene.reshaped(rng.choice([9 / 16, 9 / 16, 9 / 16, 3 / 4, 16 / 9, 16 / 9]))
    # What shows the label must stay in view.
    roomy = min(cut.image.size) >= min(scene.closest * face.w, min(scene.image.size))
    return replace(cut, closest=scene.closest) if roomy else scene
