"""Another person's face, printed, cut out and held before a live one."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageStat

from unspoof.geometry import Box
from unspoof.synthetic.held_up import recaptured
from unspoof.synthetic.placement import Placement
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng, apply_curves

# As fractions of a face's box.
_EYES = (Box(0.2, 0.36, 0.19, 0.075), Box(0.61, 0.36, 0.19, 0.075))
_NOSE, _MOUTH = Box(0.38, 0.57, 0.24, 0.08), Box(0.33, 0.73, 0.34, 0.075)


def paper_mask_attack(victim: Scene, wearer: Scene, rng: Rng) -> Scene:
    wearer = wearer.part(wearer.face.grown(rng.uniform(2.4, 6))).small()
    photo = victim.part(victim.face.grown(2.2))
    photo = photo.shrunk(wearer.face.h * rng.uniform(0.8, 1.2) / photo.face.h)
    paper = Image.blend(photo.image, recaptured(photo.image, False, rng), rng.uniform(0.3, 1))
    # Paper is lit by the room, as the wearer is.
    own, other = (
        np.array(ImageStat.Stat(s.part(s.face).image).mean) + 10
        for s in (wearer, Scene(paper, photo.face))
    )
    gains = (own / other) ** rng.uniform(0, 0.7) * rng.uniform(0.9, 1.25)
    paper = apply_curves(paper, gains[:, None] * np.linspace(0, 1, 256))
    outline = _outline(photo, rng)
    holes = _holes(photo, rng)
    paper.paste(tuple((own * rng.uniform(0.1, 0.6)).astype(int).tolist()), mask=holes)
    if rng.random() < 0.3:  # The cut shows the paper's white core.
        rim = ImageChops.subtract(outline, ImageChops.offset(outline, *rng.integers(-1, 2, 2)))
        paper.paste((210, 210, 205), mask=rim)
    paper.putalpha(outline)
    target = np.array(wearer.face.centre) + rng.normal(0, 0.05, 2) * wearer.face.h
    placement = Placement(photo.face.centre, tuple(target), 1, rng.normal(0, 5))
    canvas = wearer.image.copy()
    cover = placement.paste(paper, canvas.copy())
    shadow = cover.filter(ImageFilter.BoxBlur(wearer.face.h * rng.uniform(0.01, 0.06)))
    offset = (rng.normal([0, 0.03], 0.025) * wearer.face.h).astype(int)
    depth = rng.uniform(0.1, 0.7)
    canvas.paste(0, tuple(offset.tolist()), shadow.point(lambda level: depth * level))
    placement.paste(paper, canvas)
    return Scene(canvas, placement.box(photo.face), closest=1.8)


def _outline(photo: Scene, rng: Rng) -> Image.Image:
    """A rough oval, from the face alone to the whole head."""
    reach, face = rng.uniform(0.95, 1.55), photo.face
    angles = np.linspace(0, 2 * np.pi, rng.integers(12, 40), endpoint=False)
    radii = 1 + sum(
        rng.normal(0, 0.035) * np.cos(n * angles + rng.uniform(0, 6)) for n in (2, 3, 4)
    )
    half = np.array([face.w * rng.uniform(0.95, 1.15), face.h * rng.uniform(0.88, 1)]) * reach / 2
    centre = np.array(face.centre) - (0, max(half[1] - face.h / 2, 0) * rng.uniform(0.3, 1))
    points = centre + np.column_stack([np.cos(angles), np.sin(angles)]) * np.c_[radii] * half
    outline = Image.new("L", [2 * side for side in photo.image.size])
    ImageDraw.Draw(outline).polygon((2 * points).ravel().tolist(), 255)
    return outline.reduce(2)


def _holes(photo: Scene, rng: Rng) -> Image.Image:
    holes = Image.new("L", photo.image.size)
    if rng.random() < 0.5:
        face, draw = photo.face, ImageDraw.Draw(holes)
        for hole in (*_EYES, *[_NOSE] * (rng.random() < 0.5), *[_MOUTH] * (rng.random() < 0.7)):
            box = Box(*(np.array(hole) * np.tile(face[2:], 2))).moved(face.x, face.y)
            box = box.grown(rng.uniform(0.8, 1.25))
            draw.rounded_rectangle(box.corners, int(box.h * rng.uniform(0.2, 0.6)), 255)
    return holes.filter(ImageFilter.BoxBlur(0.5))
