"""Whole sessions through the shipped models, with a stand-in person."""

import itertools

import numpy as np
import pytest
from heads import head, obey, photo, toward
from helpers import encoded, handheld, portrait, replay, scenery, with_a_screen
from PIL import Image, ImageEnhance, ImageOps

import unspoof
from unspoof.inference.classifier import ClassifierGraph
from unspoof.inference.temporal.session import Session


def play(session, show=lambda image, number: image, follow=obey, fps=8, frames=200):
    """Run a session to its end. `show` may change each frame, and `follow` picks each pose."""
    pose, prompt, steps = (0, 0), "look_ahead", []
    for number in range(frames):
        pose = toward(pose, follow(prompt))
        steps.append(session.update(show(head(*pose, seed=number), number), number / fps))
        if (prompt := steps[-1].prompt) is None:
            break
    return steps


def after_first_move(session, change):
    """A `show` that changes the frames from the return after the first move on."""
    moved = []

    def show(image, number):
        challenge = session._state.attempt.challenge
        moved.extend([number] * bool(challenge and challenge.made))
        return change(image, number - moved[0]) if moved else image

    return show


def dark(image):
    return ImageEnhance.Brightness(image).enhance(0.04)


def test_a_willing_person_passes_and_leaves_a_frontal_reference(checker):
    session = checker.session()
    steps = play(session)
    result = session.result
    assert result and result.model == checker.model and result.best_frame.size == (640, 480)
    assert result.aligned_face().size == (112, 112)
    assert abs(checker.check(result.best_frame).faces[0].pose.yaw) < 16
    assert 1 <= len(session.audit_frames) <= 4
    asked = [prompt for prompt, _ in itertools.groupby(step.prompt for step in steps)]
    assert asked[::2] == ["look_ahead"] * 4 + [None] and len(asked) == 9
    assert steps[-1].progress == 1 and max(step.progress for step in steps[:-1]) < 1
    assert session.update(replay()).done and session.result is result


@pytest.mark.parametrize("heeds", [True, False])
def test_a_move_too_quick_for_the_frames_is_asked_for_again(checker, heeds):
    session, pose, steps = checker.session(1), (0, 0), []
    while session.result is None:
        steps.append(session.update(head(*pose, seed=len(steps)), len(steps) / 3))
        slowly = heeds and steps[-1].reason == "move_slowly"
        pose = toward(pose, obey(steps[-1].prompt), 0.34 if slowly else 1)
    assert "move_slowly" in {step.reason for step in steps}
    assert session.result if heeds else session.result.reason == "face_changed"


@pytest.mark.parametrize(("margin", "spared"), [(3, True), (0.5, False)])
def test_only_a_plainly_live_face_is_spared_full_looks(checker, monkeypatch, margin, spared):
    predictor, sizes = checker._predictor, []
    full, live = predictor.spec.crop.size, predictor.spec.live_logit

    def logits(graph, embedding):
        sizes.append(size := graph._spec.crop.size)
        return np.full(len(predictor.spec.heads), live + (margin if size == full else 0.1))

    monkeypatch.setattr(ClassifierGraph, "logits", logits)
    play(session := checker.session())
    glances = len(sizes) - sizes.count(full)
    assert session.result and sizes.count(full) >= 2 and (sizes.count(full) < glances) == spared


def test_a_wrong_move_fails_and_hands_back_no_face(checker):
    session = checker.session(1)
    play(session, follow=lambda prompt: obey(prompt and "look_up" * (prompt != "look_ahead")))
    result = session.result
    assert (result.verdict, result.reason, result.score) == ("undecided", "wrong_move", None)
    assert result.best_frame is None and result.aligned_face() is None


def test_a_person_who_does_not_move_is_nudged_and_then_too_slow(checker):
    session = checker.session(1)
    steps = play(session, follow=lambda prompt: (0, 0), fps=2)
    assert steps[-2].reason == "move_further" and session.result.reason == "too_slow"


@pytest.mark.parametrize("radius", [np.inf, 110])
def test_a_tipped_or_bent_photo_makes_no_move(checker, radius):
    session = checker.session(1)
    step, asked = None, set()
    for number, tip in enumerate([0] * 6 + [15, 30, 40, 40, 50, 50, 58, 58]):
        side = -1 if step and step.prompt == "turn_right" else 1
        shown = photo(head(seed=number), (328, 203), side * tip, 0, radius)
        step = session.update(shown, number / 4)
        asked.add(step.prompt)
    assert asked & {"turn_left", "turn_right"} and not session._state.evidence.proven
    assert not session.result


@pytest.mark.parametrize("prompts", [0, 2])
def test_a_frozen_feed_fails(checker, prompts):
    session = checker.session(prompts)
    play(session, lambda image, number: portrait())
    assert (session.result.verdict, session.result.reason) == ("undecided", "frozen")


def test_a_steady_look_is_enough_without_prompts_but_not_for_a_screen(checker):
    live, screen = checker.session(0), checker.session(0)
    assert {step.prompt for step in play(live)} == {"look_ahead", None} and live.result
    frames = handheld(replay(), 50)
    steps = play(screen, lambda image, number: frames[number], frames=50)
    assert screen.result.verdict == "attack" and screen.result.aligned_face() is None
    assert {step.reason for step in steps} == {None}  # The person learns nothing on the way.


def test_poor_light_gets_a_hint_and_can_be_mended(checker):
    session = checker.session(2)
    dimmed = after_first_move(session, lambda image, since: dark(image) if since < 6 else image)
    steps = play(session, lambda image, n: dark(image) if n < 20 else dimmed(image, n))
    assert steps[10].reason == "too_dark" and steps[10].hint and session.result


def test_a_poster_behind_does_not_count(checker):
    session = checker.session(1)
    assert len(checker.check(with_a_screen(head())).faces) == 2
    play(session, lambda image, number: with_a_screen(image))
    assert session.result and session.result.faces[0].box.x < 400


def other_person(image):
    """Far from the stand-in in colour and in setting, and in the same place."""
    swapped = Image.merge("RGB", ImageEnhance.Brightness(image).enhance(0.6).split())
    room = scenery(3)
    room.paste(ImageOps.mirror(swapped).crop((195, 60, 435, 330)), (208, 60))
    return room


@pytest.mark.parametrize("gap", [0, 16])
def test_a_swap_fails_with_or_without_a_gap(checker, gap):
    def swap(image, since):
        return scenery() if 3 <= since < 3 + gap else other_person(image) if since >= 3 else image

    session = checker.session(3)
    play(session, after_first_move(session, swap))
    assert not session.result and session.result.reason in ("face_changed", None)


def test_a_cut_fails(checker):
    def moved(image, since):
        return Image.fromarray(np.roll(np.asarray(image), 210 * (since > 2), 1))

    session = checker.session(3)
    play(session, after_first_move(session, moved))
    assert session.result.reason == "face_changed"


def test_after_a_gap_every_move_is_asked_for_again(checker):
    session = checker.session(2)
    away = after_first_move(session, lambda image, since: scenery() if since < 16 else image)
    steps = play(session, away)
    asked = [prompt for prompt, _ in itertools.groupby(step.prompt for step in steps)]
    assert session.result and len([p for p in asked if p not in ("look_ahead", None)]) == 3


def test_a_stored_session_goes_on_where_it_was(checker):
    predictor, pose, prompt = checker._predictor, (0, 0), "look_ahead"
    data = checker.session(1).to_bytes()
    for number in range(60):
        session, pose = Session.from_bytes(predictor, data), toward(pose, obey(prompt))
        prompt = session.update(encoded(head(*pose, seed=number)), number / 8).prompt
        data = session.to_bytes()
    assert Session.from_bytes(predictor, data).result.aligned_face().size == (112, 112)


def test_bad_input_is_refused_and_changes_nothing(checker):
    for prompts in (-1, 9, 2.0, True, "2"):
        with pytest.raises(unspoof.UnspoofError, match="prompts"):
            checker.session(prompts)
    session = checker.session()
    before = session.to_bytes()
    for frame, time in ((b"no picture", 0), (portrait(), float("nan"))):
        with pytest.raises(unspoof.UnspoofError):
            session.update(frame, time)
    assert session.to_bytes() == before


def test_an_empty_room_ends_in_time(checker):
    session = checker.session()
    assert session.update(scenery(), 0).reason == "no_face"
    assert session.update(scenery(), 121).done and session.result.reason == "too_slow"
