import pytest
from helpers import handheld, portrait, replay, write_video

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
