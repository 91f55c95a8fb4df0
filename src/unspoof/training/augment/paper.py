"""The paper's four groups of augmentations. It gives few settings, so most are our own."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from unspoof.geometry import Box
from unspoof.inference.crop import View
from unspoof.inference.spec import Crop
from unspoof.scoring.degrade import add_noise, recompress
from unspoof.synthetic.scene import Scene
from unspoof.training.augment.geometric import each_layer, mirror, reframe, rotate
from unspoof.training.datasets.draws import Rng


def channel_shuffle(view: View, rng: Rng) -> View:
    bands = view.image.split()
    return replace(view, image=Image.merge("RGB", [bands[i] for i in rng.permutation(3)]))


def channel_dropout(view: View, rng: Rng) -> View:
    bands = list(view.image.split())
    bands[rng.integers(3)] = Image.new("L", view.image.size)
    return replace(view, image=Image.merge("RGB", bands))


def brightness_contrast(view: View, rng: Rng) -> View:
    image = ImageEnhance.Brightness(view.image).enhance(rng.uniform(0.8, 1.2))
    return replace(view, image=ImageEnhance.Contrast(image).enhance(rng.uniform(0.8, 1.2)))


def random_rotate(view: View, rng: Rng) -> View:
    return rotate(view, rng.uniform(-30, 30))


def flip(view: View, rng: Rng) -> View:
    if rng.random() < 0.75:
        return mirror(view)
    face = view.face
    return each_layer(view, ImageOps.flip, face._replace(y=1 - face.y - face.h))


def compression(view: View, rng: Rng) -> View:
    return replace(view, image=recompress(view.image, int(rng.integers(50, 101))))


def blur(view: View, rng: Rng) -> View:
    """A box of 3, 5 or 7 pixels."""
    return replace(view, image=view.image.filter(ImageFilter.BoxBlur(int(rng.integers(1, 4)))))


def motion_blur(view: View, rng: Rng) -> View:
    """A line of 7 to 19 pixels at any angle."""
    reach, angle = int(rng.integers(3, 10)), rng.uniform(0, np.pi)
    padded = np.pad(np.asarray(view.image), ((reach, reach), (reach, reach), (0, 0)), "reflect")
    line = np.outer(np.arange(-reach, reach + 1), [np.sin(angle), np.cos(angle)])
    side = view.image.width
    shifted = [padded[y : y + side, x : x + side] for y, x in np.rint(line).astype(int) + reach]
    return replace(view, image=Image.fromarray(np.mean(shifted, axis=0).round().astype(np.uint8)))


def gauss_noise(view: View, rng: Rng) -> View:
    return replace(view, image=add_noise(view.image, rng.uniform(3, 7), rng))


def crop_and_pad(view: View, rng: Rng) -> View:
    """Each side on its own: up to 10% cropped, or up to 23% padded with black."""
    left, top, right, bottom = rng.uniform(-0.10, 0.23, 4)
    return reframe(view, Box(-left, -top, 1 + left + right, 1 + top + bottom), view.image.width)


STEPS = (
    (channel_shuffle, 0.1),
    (channel_dropout, 0.1),
    (brightness_contrast, 0.5),
    (random_rotate, 0.5),
    (flip, 0.5),
    (compression, 0.3),
    (blur, 0.1),
    (motion_blur, 0.1),
    (gauss_noise, 0.2),
    (crop_and_pad, 0.5),
)


def paper_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    view = scene.view(crop)
    for step, chance in STEPS:
        if rng.random() < chance:
            view = step(view, rng)
    return view
