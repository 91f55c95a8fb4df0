import numpy as np
import pytest
from PIL import Image, ImageDraw

from unspoof.geometry import Box
from unspoof.inference.spec import Crop
from unspoof.synthetic.scene import Scene
from unspoof.training.augment import paper
from unspoof.training.augment.geometric import framed_view


def marked_scene():
    image, face = Image.new("RGB", (320, 240)), Box(70, 60, 50, 64)
    ImageDraw.Draw(image).ellipse(face.corners, "white")
    return Scene(image, face, (image.convert("F").point(lambda value: value + 40),))


def bright_centre(layer):
    grey = np.asarray(layer.convert("L"))
    rows, columns = np.nonzero(grey > 0.8 * grey.max())
    return (columns.mean() + 0.5) / layer.width, (rows.mean() + 0.5) / layer.height


@pytest.mark.parametrize("make_view", [framed_view, paper.paper_view])
def test_augmentations_keep_the_box_and_the_planes_on_the_face(make_view):
    for seed in range(40):
        view = make_view(marked_scene(), Crop(112, 2.7, 480, False), np.random.default_rng(seed))
        assert view.pixels().shape == (112, 112, 4)
        assert bright_centre(view.image) == pytest.approx(view.face.centre, abs=0.1)
        assert bright_centre(view.planes[0]) == pytest.approx(bright_centre(view.image), abs=0.03)


@pytest.mark.parametrize("step", [step for step, _ in paper.STEPS])
def test_each_paper_augmentation_changes_the_image(step):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    view = Scene(noise, Box(20, 20, 20, 20)).view(Crop(56, 2.7, 480, False))
    changed = step(view, np.random.default_rng(3))
    assert changed.image.size == (56, 56)
    assert not np.array_equal(changed.pixels(), view.pixels())
