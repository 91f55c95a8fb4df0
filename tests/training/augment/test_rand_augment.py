import numpy as np
import pytest
from PIL import Image, ImageDraw

from unspoof.geometry import Box
from unspoof.inference.crop import View
from unspoof.training.augment.rand_augment import OPERATIONS


@pytest.mark.parametrize("amount", [-0.4, 0.4])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_box_follows_the_picture(operation, amount):
    face, image = Box(0.6, 0.25, 0.1, 0.1), Image.new("RGB", (200, 200))
    ImageDraw.Draw(image).ellipse(face.scaled(200).corners, "#808080")
    view = operation(View(image, face, (image.convert("L"),)), amount)
    for layer in (view.image.convert("L"), *view.planes):
        pixels = np.asarray(layer)
        y, x = np.argwhere(pixels > pixels.max() / 2).mean(0) / 200
        assert view.face.centre == pytest.approx((x, y), abs=0.01)
