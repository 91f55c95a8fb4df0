import io
import random

import numpy as np
import pytest
from helpers import encoded, portrait, replay, scenery
from PIL import Image, ImageEnhance

from unspoof import Box
from unspoof.inference.framing import Framing, inside_bars
from unspoof.media.images import Frame


def padded(image, left, top, right, bottom, level=0):
    size = left + image.width + right, top + image.height + bottom
    canvas = Image.new("RGB", size, (level,) * 3)
    canvas.paste(image, (left, top))
    return canvas


@pytest.mark.parametrize("scene", [portrait, replay])
@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("bars", [(0, 0, 0, 0), (0, 80, 0, 80), (430, 0, 430, 0)])
def test_bars_and_turns_keep_the_verdict_and_the_given_pixels(checker, scene, turns, bars):
    expected, barred = checker.check(scene()), padded(scene(), *bars)
    photo = encoded(barred.rotate(90 * turns, expand=True))
    box = expected.faces[0].box.moved(*bars[:2]).turned(barred.size, turns)
    for result in (checker.check(photo, explain=True), checker.check(photo, box)):
        assert result.verdict == expected.verdict
        assert result.faces[0].box.iou(box) > 0.85
        assert result.faces[0].heat_map.region.intersection(box).area > 0.99 * box.area


def test_bars_of_any_width_are_found_through_a_codec():
    rng = random.Random(0)
    for seed in range(40):
        bars = [rng.choice([0, rng.randint(20, 200)]) for _ in range(4)]
        picture = ImageEnhance.Contrast(scenery(seed).reduce(2)).enhance(0.6)
        content = encoded(padded(picture, *bars, rng.choice([0, 16])), quality=rng.randint(70, 95))
        found = inside_bars(Image.open(io.BytesIO(content)))
        assert found == pytest.approx(Box(*bars[:2], *picture.size), abs=4)


def test_a_dark_room_and_a_tilted_screen_in_the_dark_are_no_bars():
    fading = np.asarray(portrait()) * np.linspace(-0.3, 1, 640).clip(0)[:, None]
    tilted = padded(portrait().reduce(2), 160, 120, 160, 120).rotate(5)
    for image in (Image.fromarray(fading.astype(np.uint8)), tilted, Image.new("RGB", (640, 480))):
        assert inside_bars(image) == (0, 0, 640, 480)


def test_a_box_survives_the_way_to_the_judged_part_and_back():
    rng = random.Random(0)
    frame = Frame(padded(Image.new("RGB", (90, 60), "tan"), 20, 30, 20, 0), 0.25)
    for _ in range(50):
        framing = Framing.without_bars(frame).turned(rng.randrange(4))
        box = Box(*(rng.uniform(1, 300) for _ in range(4)))
        assert framing.to_given(framing.from_given(box)) == pytest.approx(box)
        assert framing.to_given(Box(0, 0, *framing.image.size)) == pytest.approx(
            (80, 120, 360, 240), abs=8
        )
