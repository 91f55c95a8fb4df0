"""Faces moved into other rooms, so that a room never seen before does not mean an attack."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageStat

from unspoof.geometry import Box
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng, log_uniform

_MASK_SHRINK = 4


def change_room(scene: Scene, live: bool, backdrop: Image.Image | None, rng: Rng) -> Scene:
    """Keep a live head and shoulders, or enough around an attack to show what it is on."""
    size = scene.image.size
    mask = Image.new("L", [max(side // _MASK_SHRINK, 1) for side in size])
    draw, face = ImageDraw.Draw(mask), scene.face.scaled(1 / _MASK_SHRINK)
    if live:
        _draw_person(draw, face, mask.height, rng)
    else:
        draw.ellipse(face.grown(rng.uniform(4, 7)).corners, 255)
    mask = mask.filter(ImageFilter.GaussianBlur(face.w * rng.uniform(0.02, 0.1)))
    room = furnished(backdrop, size, rng)
    # Light the room roughly as the scene is lit.
    own, other = (ImageStat.Stat(i.reduce(8).convert("L")).mean[0] for i in (scene.image, room))
    room = ImageEnhance.Brightness(room).enhance(((own + 10) / (other + 10)) ** rng.uniform(0.3, 1))
    room.paste(scene.image, mask=mask.resize(size, Image.Resampling.BILINEAR))
    return replace(scene, image=room)


def add_door_frame(scene: Scene, rng: Rng) -> Scene:
    """A door, window or picture frame around a live person, whose body passes in front of it."""
    scene = scene.small()
    face, (_, height) = scene.face, scene.image.size
    left, right = face.centre[0] + np.array([-1, 1]) * face.w * rng.uniform(0.8, 2.2, 2)
    top = face.y - face.h * rng.uniform(0.3, 1.2)
    bottom = face.y + face.h * rng.uniform(1.2, 2.2) if rng.random() < 0.3 else 2 * height
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    corners += rng.normal(0, 0.05 * face.w * (rng.random() < 0.6), (4, 2))
    framed, shade = scene.image.copy(), paint(rng) if rng.random() < 0.7 else (25, 20, 18)
    width = max(round(face.w * log_uniform(rng, 0.05, 0.35)), 1)
    outline = np.tile(corners, (2, 1))[:6].ravel().tolist()
    ImageDraw.Draw(framed).line(outline, shade, width, joint="curve")
    person = Image.new("L", framed.size)
    if bottom < height or rng.random() < 0.6:
        _draw_person(ImageDraw.Draw(person), face, height, rng)
    framed.paste(scene.image, mask=person.filter(ImageFilter.BoxBlur(1)))
    return replace(scene, image=framed)


def add_medical_mask(scene: Scene, rng: Rng) -> Scene:
    """A covered mouth on a live face, which is no paper mask."""
    scene = scene.small()
    outline = [(0, 0.55), (0.5, 0.46), (1, 0.55), (0.97, 0.78), (0.74, 1), (0.5, 1.06), (0.26, 1)]
    points = np.array([*outline, (0.03, 0.78)]) + rng.normal(0, 0.02, (8, 2))
    points = points * scene.face[2:] + scene.face[:2]
    cloth = np.array([(150, 195, 225), (225, 228, 232), (25, 25, 30), paint(rng)])[rng.integers(4)]
    light = ImageStat.Stat(scene.part(scene.face).image.convert("L")).mean[0] / 150
    folds = Image.fromarray(rng.uniform(0.75, 1.1, (24, 5)).astype(np.float32))
    shaded = np.asarray(folds.resize(scene.image.size))[..., None] * cloth * min(light, 1.1)
    mask = Image.new("L", scene.image.size)
    ImageDraw.Draw(mask).polygon(points.ravel().tolist(), 255)
    covering = Image.fromarray(shaded.clip(0, 255).astype(np.uint8))
    mask = mask.filter(ImageFilter.BoxBlur(0.7))
    return replace(scene, image=Image.composite(covering, scene.image, mask))


def _draw_person(draw: ImageDraw.ImageDraw, face: Box, floor: float, rng: Rng) -> None:
    reach = face.w * rng.uniform(1.2, 1.9)
    top = face.y + face.h * rng.uniform(0.95, 1.15)
    shoulders = Box(face.centre[0] - reach, top, 2 * reach, 2 * face.h)
    draw.ellipse(face.grown(rng.uniform(1.25, 1.6)).moved(0, -0.1 * face.h).corners, 255)
    draw.ellipse(shoulders.corners, 255)
    draw.rectangle(shoulders._replace(y=top + face.h, h=floor).corners, 255)


def furnished(backdrop: Image.Image | None, size: tuple[int, int], rng: Rng) -> Image.Image:
    """A wall with doors and shelves: straight edges behind a head are no sign of a screen."""
    room = Image.new("RGB", size, paint(rng))
    if backdrop:
        share = rng.uniform(0.3, 1)
        left, top = rng.uniform(0, 1 - share, 2) * backdrop.size
        part = Box(left, top, share * backdrop.width, share * backdrop.height)
        shown = backdrop.resize(size, Image.Resampling.BILINEAR, part.corners)
        room = Image.blend(shown, room, rng.uniform(0, 0.8) * (rng.random() < 0.6))
    draw = ImageDraw.Draw(room, "RGBA")
    for _ in range(rng.integers(0, 5)):
        half = np.array([log_uniform(rng, 0.02, 0.3), log_uniform(rng, 0.1, 1)])
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * rng.permutation(half)
        corners = (corners + rng.random(2) + rng.normal(0, 0.02, (4, 2))) * size
        draw.polygon(corners.ravel().tolist(), (*paint(rng), int(rng.integers(150, 256))))
    return room.filter(ImageFilter.BoxBlur(rng.uniform(0.3, 1.2)))


def paint(rng: Rng) -> tuple[int, ...]:
    tint = np.exp(rng.normal(0, rng.choice([0.04, 0.25]), 3))
    return tuple((rng.uniform(15, 250) * tint).clip(0, 255).astype(int).tolist())
