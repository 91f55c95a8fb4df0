import pytest
from helpers import handheld, portrait, replay, scenery, side_by_side

from unspoof import MediaError
from unspoof.inference.quality import Quality

LIVE, ATTACK = handheld(portrait(), 10), handheld(replay(), 10)


def follow(checker, frames, gap=0.1):
    stream = checker.stream()
    return [stream.update(frame, number * gap) for number, frame in enumerate(frames)]


def story(results):
    return [result.reason or result.verdict for result in results]


@pytest.mark.parametrize("gap", [0.03, 2])
def test_a_stream_settles_at_any_pace_and_rides_out_one_poor_frame(checker, gap, monkeypatch):
    problems = iter([None] * 4 + ["blurred", None, None])
    monkeypatch.setattr(Quality, "problem", lambda *_: next(problems))
    results = follow(checker, LIVE[:7], gap)
    assert story(results) == ["settling"] * 2 + ["live"] * 5
    assert {r.faces[0].track for r in results} == {1}


def test_a_stream_starts_afresh_when_the_face_changes(checker):
    results = follow(checker, [*LIVE[:3], *ATTACK[:3], LIVE[3]])
    expected = ["settling", "settling", "live", "settling", "settling", "attack", "settling"]
    assert story(results) == expected
    assert [r.faces[0].track for r in results] == [1, 1, 1, 2, 2, 2, 3]


def test_a_screen_beside_a_settled_face_ends_live_at_once(checker):
    beside = [ATTACK[n] if n == 3 else scenery() for n in range(7)]
    results = follow(checker, map(side_by_side, LIVE, beside))
    assert [bool(result) for result in results] == [False, False, True, False, False, False, True]


def test_a_frozen_feed_is_never_live_but_a_repeated_frame_does_no_harm(checker):
    assert story(follow(checker, [LIVE[0]] * 10)) == ["settling"] * 2 + ["frozen"] * 8
    results = follow(checker, [*LIVE[:3], LIVE[2], *[LIVE[3]] * 4, *LIVE[4:7]], gap=0.2)
    assert story(results)[2:] == ["live"] * 5 + ["frozen", "settling", "settling", "live"]


def test_a_stream_forgets_after_a_pause_or_an_error_and_is_never_live_without_a_face(checker):
    stream = checker.stream()
    assert [bool(stream.update(LIVE[n], n / 10)) for n in range(3)] == [False, False, True]
    assert stream.update(scenery(), 0.3).reason == "no_face"
    assert stream.update(LIVE[4], 0.4)
    assert story(stream.update(LIVE[n], 5 + n / 10) for n in range(3))[1:] == ["settling", "live"]
    with pytest.raises(MediaError):
        stream.update(b"junk", 5.3)
    assert stream.update(LIVE[4], 5.4).reason == "settling"
