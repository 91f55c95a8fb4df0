"""The rules of a session, on made-up measurements."""

import itertools
import random

import numpy as np
import pytest

from unspoof.geometry import Box, Pose
from unspoof.inference.temporal.challenge import Challenge, draw_moves
from unspoof.inference.temporal.evidence import Evidence, Kept, Score, passive_verdict
from unspoof.inference.temporal.head_moves import MOVES, Shape, move_made

REST = Shape(0, 0.45, 0)
SHAPES = {
    "look_ahead": REST,
    "turn_left": Shape(0.4, 0.45, -0.1),
    "turn_right": Shape(-0.4, 0.45, -0.1),
    "look_up": Shape(0, 0.1, 0.1),
    "look_down": Shape(0, 0.75, 0),
}
POINTS = np.array([[30, 40], [70, 40], [51, 60], [34, 84], [66, 84]], float)
LIVE, ATTACK = Score("live", 0.9, None), Score("attack", 0.1, "screen")
UNSURE = Score("undecided", 0.5, None)


def outcome(moves, recording):
    challenge = Challenge(list(moves), REST)
    for name in recording:
        challenge.observe(SHAPES[name], 0.1)
        if challenge.failure or challenge.passed:
            return challenge.failure or "passed"
    return None


def test_no_affine_map_of_a_photo_makes_a_move():
    rng, rest = np.random.default_rng(0), Shape.of(POINTS)
    for _ in range(300):
        shape = Shape.of(POINTS @ (np.eye(2) + rng.uniform(-0.45, 0.45, (2, 2))) + rng.random(2))
        assert shape is None or (shape.is_near(rest, 1e-6) and move_made(shape, rest) is None)


@pytest.mark.parametrize("points", [POINTS * 0, POINTS * np.nan, POINTS[[1, 0, 2, 3, 4]]])
def test_points_that_are_no_face_have_no_shape(points):
    assert Shape.of(points) is None


def test_left_is_the_persons_own():
    turned = POINTS + np.outer([0, 0, 1, 0, 0], [14, 0])  # The nose to the image's right.
    assert move_made(Shape.of(turned), Shape.of(POINTS)) == "turn_left"


def test_a_recording_fits_one_sequence_at_most():
    rng = random.Random(0)
    for _ in range(15):
        parts = [
            ["look_ahead"] * 8 + [move] * rng.randint(2, 9) for move in rng.choices(MOVES, k=5)
        ]
        recording = list(itertools.chain(*parts))
        fits = [m for m in itertools.product(MOVES, repeat=3) if outcome(m, recording) == "passed"]
        assert fits == [tuple(part[-1] for part in parts[:3])]


def test_a_move_made_before_it_is_asked_for_fails():
    moves, turn = ["turn_left", "turn_right"], ["turn_left"] * 3
    assert outcome(moves, turn + ["look_ahead"] + ["turn_right"] * 3) == "wrong_move"
    assert outcome(moves, turn + ["look_ahead"] * 8 + ["turn_right"] * 3) == "passed"


def test_one_stray_frame_is_no_move():
    assert outcome(["turn_left"], ["look_up", "look_ahead", "turn_left", "look_ahead"]) is None


def test_prompts_are_varied_and_always_hold_a_sideways_turn():
    drawn = {tuple(draw_moves(2)) for _ in range(600)}
    assert len(drawn) == 12 and all({"turn_left", "turn_right"} & set(moves) for moves in drawn)


def test_the_classifier_must_call_most_frames_live():
    rng = random.Random(0)
    for _ in range(300):
        frames = rng.choices([LIVE, ATTACK, UNSURE], [6, 1, 1], k=rng.randint(0, 20))
        if passive_verdict(frames):
            assert frames.count(LIVE) >= 0.75 * len(frames) > 0
    assert passive_verdict([LIVE] * 9 + [ATTACK])
    assert passive_verdict([LIVE] * 20 + [ATTACK] * 4).attack_type == "screen"


def test_the_reference_is_drawn_from_live_frames_of_a_take_with_a_move():
    def kept(take, score):
        return Kept(take, b"", score, Box(0, 0, 1, 1), (), Pose(0, 0, 0))

    chosen = set()
    for _ in range(100):
        evidence = Evidence([LIVE] * 9, proven={1})
        frames = [kept(1, LIVE), kept(1, LIVE), kept(1, ATTACK)] + [kept(2, LIVE) for _ in range(9)]
        for frame in frames:
            evidence.keep(frame)
        evidence.draw_reference()
        chosen |= {n for n, f in enumerate(frames) if f is evidence.kept[evidence.reference]}
    assert chosen == {0, 1}
    unproven = Evidence([LIVE] * 9, [kept(2, LIVE)], proven={1})
    unproven.draw_reference()
    assert unproven.result(None).reason == "face_changed"
