"""Attacks made from live photos, so that who is shown, and how well, stops predicting the label."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from unspoof.geometry import Box
from unspoof.synthetic.placement import Placement
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng, apply_curves, log_uniform


def held_up_attack(victim: Scene, room: Scene, screen: bool, rng: Rng) -> Scene:
    """The victim's photo on a screen or on paper, held up before the face in `room`."""
    room = room.small()
    height = min(room.image.size) * log_uniform(rng, 0.2, 0.45)
    photo = _cut_out(victim, screen, rng).shrunk(height / victim.face.h)
    shown = recaptured(photo.image, screen, rng)
    medium, border = on_device(shown, rng) if screen else on_paper(shown, rng)
    face = photo.face.moved(*border)
    canvas = room.image.filter(ImageFilter.BoxBlur(rng.uniform(0, 1.2)))
    target = np.array(room.face.centre) + rng.normal(0, 0.15, 2) * room.face.w
    x, y = target.clip(0.5 * height, np.array(canvas.size) - 0.5 * height)
    placement = Placement(face.centre, (x, y), 1, rng.normal(0, 7))
    placement.paste(medium, canvas)
    return Scene(canvas, placement.box(face), closest=2.4)


def large_screen_attack(victim: Scene, room: Scene, rng: Rng) -> Scene:
    """The victim's whole frame on a TV or a close phone, whose edge shows far from the face."""
    canvas = room.small().image
    canvas = ImageEnhance.Brightness(canvas).enhance(log_uniform(rng, 0.2, 1))
    photo = victim.shrunk(rng.uniform(0.65, 0.95) * min(np.divide(canvas.size, victim.image.size)))
    # Mostly as sharp as it was, so that the edge is what there is to learn.
    shown = recaptured(photo.image, True, rng) if rng.random() < 0.35 else photo.image
    device, border = on_device(shown, rng)
    target = np.array(canvas.size) * rng.uniform(0.38, 0.62, 2)
    placement = Placement(Box(0, 0, *device.size).centre, tuple(target), 1, rng.normal(0, 5))
    placement.paste(device, canvas)
    return Scene(canvas, placement.box(photo.face.moved(*border)), closest=np.inf)


def full_screen_attack(victim: Scene, rng: Rng) -> Scene:
    """The victim's photo on a screen that fills the frame, so that only its light gives it away."""
    scene = victim.small()
    # A camera sees a screen as blue or violet, and either murky or burnt out.
    cast = np.array([[rng.uniform(0.9, 1.02)], [rng.uniform(0.86, 0.97)], [rng.uniform(1.03, 1.2)]])
    if burnt := rng.random() < 0.5:
        black, white, gamma = rng.uniform(0, 0.12), rng.uniform(1.25, 1.9), rng.uniform(1, 1.5)
    else:
        black, white, gamma = rng.uniform(0.06, 0.2), rng.uniform(0.6, 0.95), rng.uniform(0.9, 1.4)
    image = ImageEnhance.Color(scene.image).enhance(
        rng.uniform(1, 1.8) if burnt else rng.uniform(0.7, 1.2)
    )
    image = apply_curves(image, (black + (white - black) * np.linspace(0, 1, 256) ** gamma) * cast)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.1)))
    image = Image.blend(image, image.filter(ImageFilter.GaussianBlur(6)), rng.uniform(0.05, 0.25))
    # Its flicker beats with the shutter, and its light falls off with the angle of view.
    rows = np.linspace(0, 2 * np.pi * rng.uniform(4, 22), image.height) + rng.uniform(0, 6)
    bands = 1 + rng.uniform(0.01, 0.05) * (rng.random() < 0.5) * np.sin(rows)
    falloff = np.linspace(rng.uniform(0.8, 1.1), rng.uniform(0.8, 1.1), image.width)
    lit = np.asarray(image) * np.outer(bands, falloff).astype(np.float32)[..., None]
    return Scene(Image.fromarray(lit.clip(0, 255).astype(np.uint8)), scene.face)


def add_decoy(live: Scene, other: Scene, rng: Rng) -> Scene:
    """A screen beside a live face, which must not make that face an attack."""
    live = live.small()
    photo = _cut_out(other, True, rng).shrunk(live.face.h * rng.uniform(0.3, 0.7) / other.face.h)
    device, _ = on_device(recaptured(photo.image, True, rng), rng)
    x, y = live.face.centre
    x += rng.choice([-1, 1]) * (device.width / 2 + live.face.w * rng.uniform(0.5, 0.9))
    target = x, y + live.face.h * rng.uniform(-0.2, 0.6)
    canvas = live.image.copy()
    Placement(Box(0, 0, *device.size).centre, target, 1, rng.normal(0, 6)).paste(device, canvas)
    return Scene(canvas, live.face)


def add_poster(live: Scene, other: Scene, rng: Rng) -> Scene:
    """A poster or a screen clear of a live face, and nearly as large, in a wider room."""
    live, screen = live.small(), rng.random() < 0.65
    photo = _cut_out(other, screen, rng).shrunk(
        live.face.h * rng.uniform(0.35, 0.95) / other.face.h
    )
    shown = recaptured(photo.image, screen, rng) if rng.random() < 0.6 else photo.image
    medium, _ = on_device(shown, rng) if screen else on_paper(shown, rng)
    (x, y), (width, _) = live.face.centre, live.image.size
    x += rng.choice([-1, 1]) * (medium.width / 2 + live.face.w * rng.uniform(0.7, 2.6))
    left, right = (int(np.clip(over + medium.width * 0.4, 0, width)) for over in (-x, x - width))
    wider = np.pad(np.asarray(live.image), ((0, 0), (left, right), (0, 0)), "symmetric")
    canvas, target = Image.fromarray(wider), (x + left, y + live.face.h * rng.uniform(-0.6, 0.4))
    Placement(Box(0, 0, *medium.size).centre, target, 1, rng.normal(0, 3)).paste(medium, canvas)
    return Scene(canvas, live.face.moved(left, 0))


def add_neighbour(live: Scene, other: Scene, rng: Rng) -> Scene:
    """Another picture beside a live face's own, as a split screen shows them."""
    live = live.small()
    other = other.shrunk(live.image.height / other.image.height)
    canvas = Image.new("RGB", (live.image.width + other.image.width, live.image.height))
    left = other.image.width * int(rng.integers(2))
    canvas.paste(other.image, (0 if left else live.image.width, 0))
    canvas.paste(live.image, (left, 0))
    return Scene(canvas, live.face.moved(left, 0), closest=np.inf)


def _cut_out(scene: Scene, screen: bool, rng: Rng) -> Scene:
    width = scene.face.w * log_uniform(rng, 1.4, 3.2)
    tall = rng.uniform(1.3, 2.0) if screen else rng.uniform(1.2, 1.5)
    height = max(width * (tall if rng.random() < 0.75 else 1 / tall), 1.35 * scene.face.h)
    x, y = scene.face.centre
    return scene.part(Box(x - width * rng.uniform(0.42, 0.58), y - height * 0.47, width, height))


def recaptured(image: Image.Image, screen: bool, rng: Rng) -> Image.Image:
    """Lifted blacks, a colour cast, lost detail and a reflection."""
    black = rng.uniform(0.02, 0.2)
    white = rng.uniform(0.85, 1.35) if screen else rng.uniform(0.65, 1.05)
    cast = np.exp(rng.normal(0, 0.04, (3, 1)))
    if screen:
        cast *= np.array([[0.93], [0.98], [1.1]]) ** rng.uniform(0, 1.5)
    levels = np.linspace(0, 1, 256) ** log_uniform(rng, 0.8, 1.4)
    image = apply_curves(image, (black + (white - black) * levels) * cast)
    colour = rng.uniform(0.7, 1.3) if screen else rng.uniform(0.5, 1.1) * (rng.random() > 0.1)
    image = ImageEnhance.Color(image).enhance(colour)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.9)))
    sheen = (rng.random((3, 3)) ** 3 * rng.uniform(0, 110)).astype(np.uint8)
    image.paste("white", mask=Image.fromarray(sheen).resize(image.size, Image.Resampling.BICUBIC))
    return image


def on_device(image: Image.Image, rng: Rng) -> tuple[Image.Image, tuple[int, int]]:
    """Inside a dark bezel with round corners, often with bars above and below."""
    side = max(round(min(image.size) * rng.uniform(0.02, 0.07)), 1)
    top = side + round(image.width * rng.uniform(0, 0.3) * (rng.random() < 0.6))
    size = image.width + 2 * side, image.height + 2 * top
    device = Image.new("RGBA", size)
    body = tuple((rng.integers(5, 45) + rng.integers(0, 12, 3)).tolist())
    rim = (int(rng.integers(20, 150)),) * 3
    ImageDraw.Draw(device).rounded_rectangle((0, 0, size[0] - 1, size[1] - 1), 2 * side, body, rim)
    device.paste(image, (side, top))
    return device, (side, top)


def on_paper(image: Image.Image, rng: Rng) -> tuple[Image.Image, tuple[int, int]]:
    """With a white margin, or trimmed to the picture."""
    margin = round(image.width * rng.uniform(0.02, 0.2) * (rng.random() < 0.45))
    shade = tuple((rng.integers(160, 240) + rng.integers(0, 15, 3)).tolist())
    paper = Image.new("RGB", (image.width + 2 * margin, image.height + 2 * margin), shade)
    paper.paste(image, (margin, margin))
    return paper, (margin, margin)
