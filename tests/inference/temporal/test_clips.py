import numpy as np
import pytest
from helpers import handheld, portrait, replay, tilted, write_video
from PIL import Image, ImageFilter

import unspoof

LIVE, ATTACK = handheld(portrait(), 48), handheld(replay(), 48)


def film(tmp_path, is_attack, fps=12):
    frames = [(ATTACK if is_attack(n) else LIVE)[n] for n in range(48)]
    return write_video(tmp_path / "v.mp4", frames, fps)


def test_a_second_of_attack_blocks_and_a_stray_frame_does_not(checker, tmp_path):
    spliced = checker.check(film(tmp_path, lambda n: 17 <= n < 29))
    assert (spliced.verdict, spliced.faces[0].verdict) == ("attack", "attack")
    assert spliced.best_frame is None
    stray = checker.check(film(tmp_path, lambda n: n == 12))
    assert stray.verdict == "live"
    assert [frame.verdict for frame in stray.frames].count("attack") == 1


@pytest.mark.parametrize("is_attack", [lambda n: n % 10, lambda n: n % 10 in (4, 5)])
def test_an_attack_between_the_regular_samples_is_caught(checker, tmp_path, is_attack):
    assert checker.check(film(tmp_path, is_attack, 30)).verdict == "attack"


@pytest.mark.parametrize(("codec", "count"), [("libx264", 36), ("mpeg4", 36), ("libx264", 1)])
def test_a_looped_still_is_frozen(checker, tmp_path, codec, count):
    result = checker.check(write_video(tmp_path / "v.mp4", [portrait()] * count, codec=codec))
    assert (result.verdict, result.reason, result.best_frame) == ("undecided", "frozen", None)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: tilted(image, 17),
        lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    ],
)
def test_the_best_frame_is_frontal_and_sharp(checker, tmp_path, spoil):
    frames = [f if 8 <= n < 12 else spoil(f) for n, f in enumerate(LIVE[:20])]
    result = checker.check(write_video(tmp_path / "v.mp4", frames))
    assert result and sum(map(bool, result.frames)) > 3 and 8 <= result.time * 12 + 0.01 < 12
    assert np.abs(np.asarray(result.best_frame, int) - frames[round(result.time * 12)]).mean() < 5
    assert result.faces[0].box.iou(checker.check(result.best_frame).faces[0].box) > 0.9


def test_the_best_frame_is_of_the_followed_face_though_a_spliced_one_is_better(checker, tmp_path):
    spliced = Image.open(unspoof.EXAMPLE).crop((112, 0, 512, 300)).resize((640, 480))
    frames = [spliced if n in (0, 12, 13) else tilted(f, 17) for n, f in enumerate(LIVE[:24])]
    result = checker.check(write_video(tmp_path / "v.mp4", frames))
    assert result and result.frames[0] and abs(result.frames[0].faces[0].pose.roll) < 10
    assert round(result.time * 12) not in (0, 12, 13) and abs(result.faces[0].pose.roll) > 10
