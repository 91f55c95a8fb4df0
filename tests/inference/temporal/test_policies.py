import random

import pytest

from unspoof import Result
from unspoof.inference.temporal.policies import clip_verdict, is_frozen, max_gap, settled_verdict

KINDS = {"L": ("live", 0.99), "A": ("attack", 0.01), ".": ("undecided", None, "no_face")}
KINDS |= {"b": ("undecided", 0.1, "blurred"), "p": ("undecided", 0.9, "blurred")}


def frames(story, rate=3):
    return [Result(*KINDS[letter], time=n / rate) for n, letter in enumerate(story)]


@pytest.mark.parametrize(
    ("story", "rate", "verdict", "reason"),
    [
        ("LLLALLLLLLLLLLLLALLLL", 3, "live", None),
        ("LLLALLLLALLL", 3, "attack", None),
        ("LLLLLLA.ALLLLLLLLLLLLLLL", 3, "attack", None),
        ("LLLLLALLLL", 1, "attack", None),
        ("A", 3, "attack", None),
        ("LLLLLLbbbLLL", 3, "undecided", "blurred"),
        ("LLLL...", 3, "live", None),
        ("LLL...", 3, "undecided", "too_few_live_frames"),
        ("...", 3, "undecided", "no_face"),
    ],
)
def test_the_clip_rule(story, rate, verdict, reason):
    result = clip_verdict(frames(story, rate), len(story) / rate, 0.9)
    assert (result.verdict, result.reason) == (verdict, reason)


def test_a_clips_attack_type_is_its_attack_frames_commonest():
    kinds = ["print", "screen", "screen"]
    attacks = [Result("attack", 0.01, attack_type=kind, time=n / 3) for n, kind in enumerate(kinds)]
    assert clip_verdict(attacks, 1, 0.9).attack_type == "screen"
    assert clip_verdict([attacks[0], *frames("L" * 30)[1:]], 10, 0.9).attack_type is None


def test_many_brief_live_frames_do_not_outvote_a_long_one():
    flashes = [*frames("L" * 9, 1000), Result(*KINDS["."], time=0.01)]
    assert clip_verdict(flashes, 3, 0.9).reason == "too_few_live_frames"


def test_an_attack_frame_never_helps_a_clip_and_a_frozen_one_is_never_live():
    rng = random.Random(0)
    for _ in range(1000):
        story = rng.choices("LA.bp", [20, 1, 2, 1, 2], k=rng.randint(1, 20))
        before = clip_verdict(frames(story), len(story) / 3, 0.9)
        assert not clip_verdict(frames(story), len(story) / 3, 0.9, frozen=True)
        story[rng.randrange(len(story))] = "A"
        assert bool(clip_verdict(frames(story), len(story) / 3, 0.9)) <= bool(before)


def test_key_frames_do_not_thaw_a_still():
    assert is_frozen([]) and is_frozen([3, 0, 0, 0, 3, 0]) and is_frozen([1.4, 1.5, 0, 1.4])
    assert not is_frozen([2, 0.5, 1, 3])


def test_a_track_is_live_only_after_three_live_frames_and_on_none_that_looks_like_an_attack():
    rng, lives = random.Random(0), 0
    for _ in range(300):
        story, settled = "".join(rng.choices("LA.bp", [8, 2, 1, 1, 2], k=20)), None
        for end in range(1, len(story) + 1):
            was, settled = settled, settled_verdict(settled, frames(story[:end]))
            if settled == "live":
                lives += 1
                assert story[end - 1] in "Lp" and not story[:end].endswith("pp")
                assert was == "live" or story[:end].endswith("LLL")
            assert settled == "live" or not story[:end].endswith("LLL")
    assert lives


def test_a_pause_is_judged_by_the_cameras_own_pace():
    assert [max_gap(gaps) for gaps in ([0.1, 9, 0.1], [2], [60], [])] == [1, 5, 5, 5]
