"""Ways to change a photo that should, or should not, change its verdict."""

from collections.abc import Callable

import numpy as np
from common import jpeg
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from unspoof import EXAMPLE, Box
from unspoof.scoring.degrade import add_noise
from unspoof.synthetic.close_attacks import close_attack
from unspoof.synthetic.scene import Scene

# From a photo and its face's box to what is checked.
Change = Callable[[Image.Image, Box], Image.Image | bytes]


def _rng(face: Box) -> np.random.Generator:
    return np.random.default_rng(int(face.x + face.y + face.w) % 1000)


def window(image: Image.Image, face: Box, width: float, height: float) -> Image.Image:
    x, y = face.centre
    box = Box(x - width / 2, y - height / 2, width, height)
    return image.crop(box.rounded().clipped(image.size).corners)


def selfie(image: Image.Image, face: Box) -> Image.Image:
    width = face.w / _rng(face).uniform(0.4, 0.6)
    return window(image, face, width, width * 4 / 3)


def dim(image: Image.Image, face: Box) -> Image.Image:
    return add_noise(ImageEnhance.Brightness(image).enhance(0.45), 5, _rng(face))


def blue_light(image: Image.Image, _: Box) -> Image.Image:
    return image.convert("RGB", (0.65, 0, 0, 0, 0, 0.85, 0, 0, 0, 0, 1.2, 0))


def door_frame(image: Image.Image, face: Box) -> Image.Image:
    image, rng = image.copy(), _rng(face)
    left, top, right, _ = face.grown(rng.uniform(2.2, 3)).corners
    wood = [(60, 40, 25), (235, 235, 230), (20, 20, 20)][rng.integers(3)]
    outline = left, top, right, 2 * image.height
    ImageDraw.Draw(image).rectangle(outline, outline=wood, width=round(face.w / 7))
    return image


def poster(image: Image.Image, face: Box) -> Image.Image:
    """A framed portrait on the roomier side, with a face of about half the person's."""
    side = round(1.3 * face.h)
    with Image.open(EXAMPLE) as example:
        framed = ImageOps.expand(example.crop((90, 0, 370, 280)).resize((side, side)), side // 20)
    right = face.centre[0] < image.width / 2
    left = face.x + 1.35 * face.w if right else face.x - 0.35 * face.w - framed.width
    image = image.copy()
    image.paste(framed, (round(left), round(face.y - 0.4 * face.h)))
    return image


def sketch(image: Image.Image, _: Box) -> Image.Image:
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(10)), float)
    return Image.fromarray(
        (255 * np.asarray(image, float) / (blurred + 1)).clip(0, 255).astype("B")
    )


def close(screen: bool) -> Change:
    def show(image: Image.Image, face: Box) -> Image.Image:
        rng = _rng(face)
        while True:
            shown = close_attack(Scene(image, face), None, screen, rng).image
            if shown.size == (216, 384):
                return shown.resize((540, 960), Image.Resampling.BICUBIC)

    return show


STILL_LIVE: dict[str, Change] = {
    "in a monitor's blue light": blue_light,
    "inside a drawn door frame": door_frame,
    "at high contrast": lambda image, _: ImageEnhance.Contrast(image).enhance(1.6),
    "cropped to a selfie": selfie,
    "dim and noisy": dim,
}
NEVER_LIVE: dict[str, Change] = {
    "as a negative": lambda image, _: ImageOps.invert(image),
    "as a pencil sketch": sketch,
    "in sepia": lambda image, _: ImageOps.colorize(image.convert("L"), "#2a1500", "#ffe8c0"),
    "in grey tinted blue": lambda image, _: blue_light(image.convert("L").convert("RGB"), _),
    "as a print that fills a 9:16 frame": close(screen=False),
    "as a screen that fills a 9:16 frame": close(screen=True),
}
STILL_ATTACK: dict[str, Change] = {
    "cut to 1.3 times the box": lambda image, f: window(image, f, 1.3 * f.w, 1.3 * f.h),
    "cut to a square of 1.3 faces": lambda image, f: window(image, f, 1.3 * f.h, 1.3 * f.h),
    "dim and noisy": dim,
}
FRAMINGS: dict[str, Change] = {
    "as they are": lambda image, _: image,
    "bars above and below": lambda image, _: jpeg(ImageOps.pad(image, (640, 640))),
    "bars at the sides": lambda image, _: jpeg(ImageOps.pad(image, (1500, 480))),
    "turned left": lambda image, _: image.rotate(90, expand=True),
    "turned right": lambda image, _: image.rotate(-90, expand=True),
}
STEADY: dict[str, Change] = {
    "JPEG quality 60": lambda image, _: jpeg(image, 60),
    "half size": lambda image, _: image.reduce(2),
    "mirrored": lambda image, _: ImageOps.mirror(image),
}
BOXES: dict[str, Callable[[Box], Box]] = {
    "box moved 10%": lambda face: face.moved(0.1 * face.w, -0.1 * face.h),
    "box moved 15%": lambda face: face.moved(0.15 * face.w, -0.15 * face.h),
    "box scaled 15%": lambda face: face.grown(1.15 if face.x % 2 else 0.85),
}
