from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw

from unspoof.geometry import Box
from unspoof.synthetic.backgrounds import change_room
from unspoof.synthetic.close_attacks import close_attack
from unspoof.synthetic.hand_held import hand_held_print
from unspoof.synthetic.held_up import held_up_attack, large_screen_attack
from unspoof.synthetic.scene import Scene

ROOM = Scene(Image.new("RGB", (640, 480)), Box(300, 150, 100, 130))


@pytest.mark.parametrize(
    "draw",
    [
        lambda victim, rng: held_up_attack(victim, ROOM, rng.random() < 0.5, rng),
        lambda victim, rng: large_screen_attack(victim, ROOM, rng),
        lambda victim, rng: hand_held_print(victim, None, rng),
        lambda victim, rng: close_attack(victim, None, rng.random() < 0.5, rng),
    ],
)
def test_a_synthetic_attack_boxes_the_victims_face(draw):
    victim = Scene(Image.new("RGB", (320, 240)), Box(70, 60, 50, 64))
    ImageDraw.Draw(victim.image).ellipse(victim.face.corners, "white")
    for seed in range(20):
        attack = draw(victim, np.random.default_rng(seed))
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
