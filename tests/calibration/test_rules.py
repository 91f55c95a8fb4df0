"""What `adapt` decides, on made-up faces."""

from dataclasses import replace

import numpy as np
import pytest

from unspoof import Box
from unspoof.calibration.diagnosis import diagnose
from unspoof.calibration.folds import cross_validate, scene_groups
from unspoof.calibration.gates import open_gates
from unspoof.calibration.heads import fit_heads, rescored
from unspoof.calibration.outcome import Change, Errors, chance_of_luck, objection
from unspoof.calibration.photos import Photo
from unspoof.calibration.statistics import Statistics
from unspoof.calibration.thresholds import with_attacks
from unspoof.data.manifest import Sample
from unspoof.inference.quality import Quality
from unspoof.inference.spec import Calibration, Crop, Curve, Gates, Head, ModelSpec
from unspoof.inference.targets import choose_thresholds, thresholds_at
from unspoof.inference.verdicts import Prediction

WIDTH = 40
AXES = np.eye(WIDTH)
SPEC = ModelSpec(
    crop=Crop(112, 4, 480, False),
    gates=Gates(),
    calibration=Calibration(),
    thresholds=thresholds_at(0.5, ""),
    training={},
    heads=(Head(tuple(AXES[0]), 0), Head(tuple(AXES[1]), 0)),
)
STATISTICS = Statistics(np.zeros((0, WIDTH)), 1)


def photo(name, label, embedding, brightness=100, origin=None):
    quality = Quality(100, 0.1, 1, brightness, 0, 30, 1, 9, 9)
    logit, problem = min(embedding[:2]), quality.problem(SPEC.gates)
    face = Prediction(Box(0, 0, 9, 9), logit, problem, np.asarray(embedding), quality=quality)
    return Photo(Sample(str(name), label), [face], origin=origin)


def test_only_the_head_that_errs_moves_and_drawn_attacks_hold_it_back():
    camera, body = 3 * AXES[2], 3 * AXES[3]
    live = [photo(n, "live", -AXES[0] + 20 * AXES[1] + camera + body) for n in range(5)]
    attack = photo(0, "live", -AXES[0] + 20 * AXES[1] + camera, origin=live[0])
    rises = []
    for drawn in ([], [attack]):
        spec = fit_heads(live + drawn, SPEC, STATISTICS)
        assert all(own.judged(spec) for own in rescored(live, spec))
        assert spec.heads[1].weights == pytest.approx(SPEC.heads[1].weights, abs=1e-4)
        rises.append(rescored([attack], spec)[0].subject.logit + 1)
    assert rises[1] < 0.5 < rises[0]


def test_a_photo_is_never_judged_by_a_fit_that_saw_it_or_its_drawn_attack():
    # The photos share nothing, so only a leak could change an answer.
    live = [photo(n, "live", -0.1 * AXES[0] + 9 * AXES[2 + n]) for n in range(12)]
    drawn = [
        photo(n, "live", own.subject.embedding - AXES[1], origin=own) for n, own in enumerate(live)
    ]
    held = cross_validate(live + drawn, SPEC, STATISTICS)
    assert set(held.before) == set(live + drawn) and not held.cut
    assert not any(own.judged(SPEC) for own in held.after)


@pytest.mark.parametrize(
    ("brightness", "live", "attack", "fooled_under", "outcome"),
    [
        (12, 2, -2, 0, 6.6),
        (12, 2, -2, 9, 10.8),
        (8, 2, -2, 0, 6),
        (4, 2, -2, 0, "lowest limit"),
        (12, -2, -2, 0, "by their score"),
        (12, 2, 2, 0, "stops an attack"),
        (12, 2, -2, 16, "attacks drawn that poor"),
    ],
)
def test_a_gate_opens_only_as_far_as_the_score_stops_attacks(
    brightness, live, attack, fooled_under, outcome
):
    def draw(victims, count, limit):
        logit = 2 if limit.value < fooled_under else -2
        return [photo(0, "live", logit * AXES.sum(0), origin=victims[0])] * count

    photos = [photo(n, "live", [live] * 2, brightness + n / 2) for n in range(3)]
    photos += [photo("a", "attack", [attack] * 2, 13)]
    gates, moved = open_gates(photos, SPEC, draw, notes := [])
    if isinstance(outcome, str):
        assert (gates, moved) == (SPEC.gates, []) and outcome in notes[0]
    else:
        assert gates == Gates(least_brightness=outcome) and moved[0].after == outcome


@pytest.mark.parametrize(
    ("after", "live_only", "doubt"),
    [
        ({"live_rejected": 4}, True, None),
        ({"live_rejected": 5}, True, "halve"),
        ({"live_rejected": 7}, False, None),
        ({"attacks_accepted": 0}, False, None),
        ({}, False, "no better"),
        ({"live_rejected": 0, "attacks_accepted": 3}, False, "more attacks"),
        ({"live_rejected": 0, "drawn_accepted": 20}, True, "drawn"),
    ],
)
def test_what_is_recommended(after, live_only, doubt):
    before = Errors(20, 2, 20, 8, 100, 5)
    found = objection(before, replace(before, **after), live_only)
    assert doubt in found if doubt else found is None


def test_each_rejection_has_one_cause_and_the_largest_face_cures_a_poster():
    person, poster = (photo(0, "live", [logit] * 2) for logit in (3, -3))
    photos = [replace(person, faces=person.faces + poster.faces)] * 3
    photos += [poster, photo(0, "live", [-0.5] * 2), photo(0, "live", [-3] * 2, 9), person]
    photos += [replace(person, faces=[]), photo(0, "attack", [3] * 2)]
    found = diagnose(photos, SPEC, "all")
    causes = {"another_face": 3, "score": 2, "too_dark": 1, "no_face": 1}
    assert {cause.reason: cause.count for cause in found.causes} == causes
    assert (found.live, found.attacks_accepted) == (8, 1)
    assert "--faces largest" in found.causes[0].advice
    assert diagnose(photos, SPEC, "largest").live_rejected == 4


def test_luck_is_counted_by_scene():
    fixed = [Change("", True, True, scene) for scene in range(4)]
    assert chance_of_luck(fixed) == 1 / 16 and chance_of_luck(fixed[:1] * 30) == 1 / 2
    assert chance_of_luck([*fixed, Change("", True, False, 9)]) == 6 / 32


def test_a_target_apcer_also_holds_for_the_users_own_attacks():
    curve = Curve(900, 900, (0.5, 0.7, 0.9), (0.1, 0.01, 0), (0, 0.01, 0.1))
    attacks = [photo(n, "attack", [logit] * 2).faces for n, logit in enumerate((-3, -2, 3))]
    assert (
        choose_thresholds(with_attacks(curve, attacks[:2], Calibration()), 0.01, None).live == 0.7
    )
    raised = with_attacks(curve, attacks, Calibration())
    assert choose_thresholds(raised, 0.01, None).live > Calibration().probability(3)
    assert choose_thresholds(raised, None, 0.01).live == 0.7


def test_chains_of_near_copies_and_clips_stay_together():
    angles = np.radians([0, 40, 20, 120, 200, 280])
    groups = scene_groups(np.column_stack([np.cos(angles), np.sin(angles)]), [*[""] * 4, "c", "c"])
    assert groups[0] == groups[1] == groups[2] and groups[4] == groups[5]
    assert len(set(groups)) == 3
