from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw

from unspoof.geometry import Box
from unspoof.training.augment import paper
from unspoof.training.augment.backgrounds import change_room
from unspoof.training.augment.geometric import framed_view
from unspoof.training.augment.synthetic_attacks import held_up_attack, large_screen_attack
from unspoof.training.datasets.scenes import Scene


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
        view = make_view(marked_scene(), 2.7, 112, np.random.default_rng(seed))
        assert view.pixels().shape == (112, 112, 4)
        assert bright_centre(view.image) == pytest.approx(view.face.centre, abs=0.1)
        assert bright_centre(view.planes[0]) == pytest.approx(bright_centre(view.image), abs=0.03)


@pytest.mark.parametrize("step", [step for step, _ in paper.STEPS])
def test_each_paper_augmentation_changes_the_image(step):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    view = Scene(noise, Box(20, 20, 20, 20)).view(2.7, 56)
    changed = step(view, np.random.default_rng(3))
    assert changed.image.size == (56, 56)
    assert not np.array_equal(changed.pixels(), view.pixels())


@pytest.mark.parametrize("simulate", [held_up_attack, large_screen_attack])
def test_a_synthetic_attack_boxes_the_victims_face(simulate):
    room = Scene(Image.new("RGB", (640, 480)), Box(300, 150, 100, 130))
    for seed in range(20):
        attack = simulate(marked_scene(), room, np.random.default_rng(seed))
        assert attack.image.convert("L").getpixel(attack.face.centre) > 130


@pytest.mark.parametrize("backdrop", [None, Image.linear_gradient("L").convert("RGB")])
def test_another_room_keeps_the_face_and_what_an_attack_is_shown_on(backdrop):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    scene = Scene(Image.fromarray(noise), Box(80, 100, 40, 50))
    for seed, live in product(range(10), (True, False)):
        moved = change_room(scene, live, backdrop, np.random.default_rng(seed))
        kept = (np.abs(np.asarray(moved.image, int) - noise) <= 8).all(axis=2)
        assert moved.face == scene.face and kept[110:140, 90:110].all()
        assert kept[:, 280:].mean() < 0.05
        assert (kept[80:100, 135:150].mean() > 0.9) != live
