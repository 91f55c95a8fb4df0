"""Sharp prints and screens that fill most of a frame, where only an edge gives them away."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from unspoof.geometry import Box, window_on
from unspoof.media.warp import Matrix, project, warp
from unspoof.synthetic.backgrounds import furnished
from unspoof.synthetic.held_up import on_device, on_paper, recaptured
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng, log_uniform

_FRAMES = ((216, 384), (216, 384), (270, 360), (360, 270), (384, 216))
_MIN_SURROUND = 0.05  # The share of the frame that must show something else than the photo.


def close_attack(victim: Scene, backdrop: Image.Image | None, screen: bool, rng: Rng) -> Scene:
    size = _FRAMES[rng.integers(len(_FRAMES))]
    shapes = [9 / 16, 9 / 19, 3 / 4, 16 / 10] if screen else [0.71, 0.71, 0.8, 1.41]
    aspect = rng.choice(shapes[:3] if rng.random() < 0.85 * (size[0] < size[1]) else shapes)
    # Close enough to the face that the crop reaches the edges.
    height = victim.face.h * rng.uniform(1.5, 4) / max(aspect, 1) ** 0.5
    width, height = np.minimum([height * aspect, height], victim.image.size)
    photo = victim.part(window_on(victim.face, max(width, 1), height, victim.image.size))
    photo = photo.shrunk(360 / max(photo.image.size))
    shown = Image.blend(photo.image, recaptured(photo.image, screen, rng), rng.random() ** 2)
    medium, border = on_device(shown, rng) if screen else on_paper(shown, rng)
    face = photo.face.moved(*border)
    layer = _bent(medium.convert("RGBA"), rng) if not screen and rng.random() < 0.45 else medium
    canvas = ImageEnhance.Brightness(furnished(backdrop, size, rng)).enhance(rng.uniform(0.4, 1.15))
    placed = _placement(face, medium.size, size, rng)
    while _photo_share(placed, shown.size, border, size) > 1 - _MIN_SURROUND:
        placed = _about(np.diag([0.93, 0.93, 1]), np.array(size) / 2) @ placed
    layer = warp(layer.convert("RGBA"), np.linalg.inv(placed), size)
    shadow = layer.getchannel("A").filter(ImageFilter.BoxBlur(rng.uniform(1, 6)))
    depth = rng.uniform(0, 0.6)
    canvas.paste(0, tuple(rng.integers(-4, 6, 2).tolist()), shadow.point(lambda a: depth * a))
    canvas.paste(layer, mask=layer)
    if rng.random() < 0.3:
        _add_fingers(canvas, project(placed, np.array([[0, 0.7], [1, 0.7]]) * medium.size), rng)
    (left, top), (right, bottom) = project(placed, np.reshape(face.corners, (2, 2))).tolist()
    zoom = math.hypot(right - left, bottom - top) / math.hypot(face.w, face.h)
    w, h = face.w * zoom, face.h * zoom
    return Scene(
        canvas, Box((left + right - w) / 2, (top + bottom - h) / 2, w, h), closest=math.inf
    )


def _about(matrix: Matrix, point: np.typing.NDArray[np.float64]) -> Matrix:
    shift = np.array([[1, 0, point[0]], [0, 1, point[1]], [0, 0, 1]])
    return np.asarray(shift @ matrix @ np.linalg.inv(shift))


def _placement(face: Box, medium: tuple[int, int], frame: tuple[int, int], rng: Rng) -> Matrix:
    """From the medium to the frame, with mild perspective. It may overhang on some sides."""
    fit, cover = sorted(np.divide(frame, medium))
    zoom = fit * rng.uniform(0.6, 1) if rng.random() < 0.5 else rng.uniform(fit, 1.02 * cover)
    zoom = min(zoom, 0.85 * frame[0] / face.w, 0.75 * frame[1] / face.h)
    angle = rng.normal(0, rng.choice([0.015, 0.07]))
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    tip = rng.normal(0, 0.1, 2) / medium
    middle = np.array(medium) / 2
    matrix = _about(np.array([[cos, -sin, 0], [sin, cos, 0], [*tip, 1]]), middle)
    x, y = np.array(frame) * rng.normal(0.5, 0.05, 2) - (middle + face.centre) / 2
    return np.asarray(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ matrix)


def _photo_share(
    placed: Matrix, photo: tuple[int, int], border: tuple[int, int], frame: tuple[int, int]
) -> float:
    cells = (np.mgrid[:24, :24].reshape(2, -1).T + 0.5) / 24 * frame
    points = project(np.linalg.inv(placed), cells) - border
    return float(((points >= 0) & (points <= photo)).all(1).mean())


def _bent(paper: Image.Image, rng: Rng) -> Image.Image:
    """Curled about its upright axis, so that its top and bottom are arcs and its light varies."""
    pixels, across = np.asarray(paper), np.linspace(-1, 1, paper.width)
    rows = np.arange(paper.height)[:, None] - paper.height / 2
    curl, sag = rng.uniform(0, 0.3), rng.normal(0, 0.05)
    arc = across**2 if rng.random() < 0.5 else 1 - across**2
    source = np.rint(rows * (1 + curl * arc) + paper.height * (0.5 + sag * across**2)).astype(int)
    bent = pixels[source.clip(0, paper.height - 1), np.arange(paper.width)].astype(np.float32)
    gloss = np.exp(-(((across - rng.uniform(-1, 1)) / log_uniform(rng, 0.04, 0.4)) ** 2))
    bent[..., :3] *= (1 - rng.uniform(0, 0.35) * (across - rng.normal(0, 0.4)) ** 2)[:, None]
    bent[..., :3] += rng.uniform(0, 70) * gloss[:, None]
    bent[..., 3] *= (source >= 0) & (source < paper.height)
    return Image.fromarray(bent.clip(0, 255).astype(np.uint8))


def _add_fingers(canvas: Image.Image, edges: np.typing.NDArray[np.float64], rng: Rng) -> None:
    skin = np.array([225, 175, 150]) * rng.uniform(0.3, 1)
    x, y = edges[rng.integers(2)]
    for finger in range(rng.integers(1, 5)):
        tip = Box(x - 30 + rng.normal(0, 4), y + 19 * finger - 30, 60, 22)
        fill, line = (tuple((skin * gain).astype(int).tolist()) for gain in (1, 0.7))
        ImageDraw.Draw(canvas).ellipse(tip.corners, fill, line)
