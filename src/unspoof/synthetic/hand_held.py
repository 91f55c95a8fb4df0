"""Glossy prints that are rolled or cut to shape, and held out in a hand with nobody behind them."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from unspoof.geometry import Box, window_on
from unspoof.synthetic.backgrounds import furnished, paint
from unspoof.synthetic.held_up import on_paper, recaptured
from unspoof.synthetic.placement import Placement
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng, log_uniform

Point = np.typing.NDArray[np.float64]

_FRAMES = ((240, 320), (240, 320), (216, 384), (280, 280), (320, 240))


def hand_held_print(victim: Scene, backdrop: Image.Image | None, rng: Rng) -> Scene:
    size, cut = _FRAMES[rng.integers(len(_FRAMES))], rng.random() < 0.3
    height = victim.face.h * log_uniform(rng, 1.5, 2.6 if cut else 4)
    width, height = np.minimum([height * rng.uniform(0.65, 0.95), height], victim.image.size)
    photo = victim.part(window_on(victim.face, max(width, 1), height, victim.image.size))
    photo = photo.shrunk(rng.uniform(0.5, 0.95) * min(np.divide(size, photo.image.size)))
    shown = Image.blend(photo.image, recaptured(photo.image, False, rng), rng.random())
    paper, border = (shown, (0, 0)) if cut else on_paper(shown, rng)
    paper, face = _glossy(paper, rng).convert("RGBA"), photo.face.moved(*border)
    if cut:
        paper.putalpha(_scissored(paper.size, rng))
    if rng.random() < 0.7:
        paper, face = _rolled(paper, face, rng)
    canvas = _wall(size, rng) if rng.random() < 0.4 else furnished(backdrop, size, rng)
    middle = np.array(size) * rng.normal(0.5, 0.07, 2)
    placement = Placement(Box(0, 0, *paper.size).centre, tuple(middle), 1, rng.normal(0, 7))
    side = rng.choice([-1, 1])
    grip = middle + np.array(paper.size) * (0.4 * side, rng.uniform(0.1, 0.45))
    skin = np.array([225, 175, 150]) * rng.uniform(0.35, 1)
    reach, holding = 0.12 * paper.height, rng.random() < 0.7
    if holding:
        _add_arm(
            canvas, grip, np.add(grip, (side * rng.uniform(30, 200), size[1] / 2)), reach, skin, rng
        )
    shadow = placement.paste(paper, canvas.copy()).filter(ImageFilter.BoxBlur(rng.uniform(1, 8)))
    depth = rng.uniform(0, 0.4)
    canvas.paste(0, tuple(rng.integers(-6, 9, 2).tolist()), shadow.point(lambda a: depth * a))
    placement.paste(paper, canvas)
    if holding:
        _add_limb(
            canvas,
            np.add(grip, (side * reach, reach)),
            grip - (0.4 * side * reach, 0),
            reach / 2,
            skin,
        )
    return Scene(canvas, placement.box(face), closest=np.inf)


def _glossy(paper: Image.Image, rng: Rng) -> Image.Image:
    """A lamp's or a window's reflection, in streaks along the paper."""
    glare = Image.new("L", paper.size)
    for _ in range(rng.integers(0, 4)):
        streak = rng.uniform((0, -0.2, 0.01, 0.1), (1, 0.8, 0.12, 0.7)) * np.tile(paper.size, 2)
        ImageDraw.Draw(glare).ellipse(Box(*streak).corners, int(rng.integers(40, 230)))
    glare = glare.filter(ImageFilter.GaussianBlur(log_uniform(rng, 1, 10)))
    return ImageChops.screen(paper, glare.convert("RGB"))


def _scissored(size: tuple[int, int], rng: Rng) -> Image.Image:
    """An outline between an oval and a rectangle."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    wobble = 0.94 + sum(
        rng.normal(0, 0.03) * np.cos(n * angles + rng.uniform(0, 6)) for n in (2, 3)
    )
    points = np.sign(circle) * np.abs(circle) ** rng.uniform(0.5, 1) * np.c_[wobble]
    outline = Image.new("L", [2 * side for side in size])
    ImageDraw.Draw(outline).polygon(((points + 1) * size).ravel().tolist(), 255)
    return outline.reduce(2)


def _rolled(paper: Image.Image, face: Box, rng: Rng) -> tuple[Image.Image, Box]:
    """Round an upright cylinder: its sides narrow and darken, and its top and bottom are arcs."""
    angle, bulge, sag = rng.uniform(0.3, 1.3), rng.uniform(-0.15, 0.2), rng.normal(0, 0.07)
    width, height = max(round(paper.width * np.sin(angle) / angle), 2), round(1.3 * paper.height)
    across = np.arcsin(np.linspace(-1, 1, width) * np.sin(angle)) / angle
    rows = (np.arange(height)[:, None] - height / 2) * (1 + bulge * across**2)
    rows = np.rint(rows + paper.height * (0.5 + sag * across**2)).astype(int)
    columns = np.rint((across + 1) / 2 * (paper.width - 1)).astype(int)
    pixels = np.asarray(paper)[rows.clip(0, paper.height - 1), columns].astype(np.float32)
    pixels[..., :3] *= np.cos((across * angle - rng.normal(0, 0.3)) * rng.uniform(0, 0.7))[:, None]
    pixels[..., 3] *= (rows >= 0) & (rows < paper.height)
    left, right = np.searchsorted(columns, [face.x, face.x + face.w]).tolist()
    moved = Box(left, face.y + (height - paper.height) / 2, max(right - left, 1), face.h)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), moved


def _wall(size: tuple[int, int], rng: Rng) -> Image.Image:
    patches = np.array(paint(rng)) * rng.uniform(0.75, 1.15, (3, 3, 1))
    return Image.fromarray(patches.clip(0, 255).astype(np.uint8)).resize(size)


def _add_arm(
    canvas: Image.Image, hand: Point, elbow: Point, width: float, skin: Point, rng: Rng
) -> None:
    _add_limb(canvas, hand, elbow, 1.6 * width, skin)
    if rng.random() < 0.7:
        sleeve = np.array(paint(rng)) * rng.random()
        _add_limb(canvas, hand + rng.uniform(0.15, 0.4) * (elbow - hand), elbow, 2 * width, sleeve)


def _add_limb(canvas: Image.Image, start: Point, end: Point, width: float, colour: Point) -> None:
    """A line with round ends that is lightest along its middle."""
    draw = ImageDraw.Draw(canvas)
    for share in (1, 0.85, 0.65, 0.4):
        fill, thick = tuple((colour * (1.2 - 0.45 * share)).astype(int).tolist()), width * share
        draw.line([*start, *end], fill, max(round(thick), 1))
        for x, y in (start, end):
            draw.ellipse(Box(x - thick / 2, y - thick / 2, thick, thick).corners, fill)
