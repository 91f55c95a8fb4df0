"""Live photos as negatives, sketches and cartoons: pictures of a face that no camera gives."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from unspoof.synthetic.backgrounds import paint
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng


def filtered(scene: Scene, rng: Rng) -> Scene:
    scene = scene.part(scene.face.grown(7)).small()
    effects = (_negative, _negative, _pencil, _pencil, _edges, _cartoon, _false_colour)
    return replace(scene, image=effects[rng.integers(len(effects))](scene.image, rng))


def _negative(image: Image.Image, rng: Rng) -> Image.Image:
    if rng.random() < 0.8:
        return ImageOps.invert(image)
    light, *colour = image.convert("YCbCr").split()
    return Image.merge("YCbCr", [ImageOps.invert(light), *colour]).convert("RGB")


def _pencil(image: Image.Image, rng: Rng) -> Image.Image:
    """A colour dodge, as photo apps make it."""
    image = image.convert("L").convert("RGB") if rng.random() < 0.4 else image
    blurred = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(1, 9))), np.float32)
    strokes = (np.asarray(image) / (blurred + 1)).clip(0, 1) ** rng.uniform(1, 4)
    return Image.fromarray((strokes * rng.uniform(225, 255, 3)).astype(np.uint8))


def _edges(image: Image.Image, rng: Rng) -> Image.Image:
    kernels = (ImageFilter.CONTOUR, ImageFilter.FIND_EDGES, ImageFilter.EMBOSS)
    return image.filter(kernels[rng.integers(3)])


def _cartoon(image: Image.Image, rng: Rng) -> Image.Image:
    if rng.random() < 0.4:
        return ImageOps.posterize(image, 2)
    flat = image.filter(ImageFilter.BoxBlur(1)).quantize(int(rng.integers(4, 10))).convert("RGB")
    ink = image.convert("L").filter(ImageFilter.BoxBlur(1)).filter(ImageFilter.FIND_EDGES)
    flat.paste(0, mask=ink.point(lambda level: 255 * (level > 12)))
    return flat


def _false_colour(image: Image.Image, rng: Rng) -> Image.Image:
    if rng.random() < 0.5:
        return ImageOps.solarize(ImageOps.autocontrast(image), int(rng.integers(60, 130)))
    return ImageOps.colorize(ImageOps.equalize(image.convert("L")), paint(rng), paint(rng), "red")
