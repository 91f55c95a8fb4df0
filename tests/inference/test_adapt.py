import numpy as np
import pytest
from helpers import portrait, replay, run, write_video
from msgspec import structs
from PIL import ImageEnhance

import unspoof
from unspoof.calibration.adapt import scene_groups
from unspoof.calibration.logistic import fit_logistic
from unspoof.calibration.operating_point import choose_thresholds, error_curve, fit_calibration
from unspoof.calibration.statistics import Statistics
from unspoof.inference.predictor import Prediction, judge_all


def fill(folder, **scenes):
    for label, image in scenes.items():
        (folder / label).mkdir(parents=True)
        for number in range(4):
            ImageEnhance.Brightness(image).enhance(1 - number / 100).save(
                folder / label / f"{number}.png"
            )
    return folder


def test_adapting_moves_scores_towards_the_labels_and_leaves_the_base_alone(checker, tmp_path):
    # Labels that the base model disagrees with.
    photos = fill(tmp_path / "photos", live=replay(), attack=portrait())
    (photos / "live/broken.jpg").write_bytes(b"x")
    done = unspoof.adapt(photos, tmp_path / "model")
    adapted = unspoof.Checker(done.folder)
    assert adapted.check(replay()).score > adapted.check(portrait()).score
    assert unspoof.Checker().check(portrait()) == checker.check(portrait())
    assert (done.before, done.after) == (None, None)
    assert "too alike" in done.notes[-1] and "broken.jpg" in done.notes[0]
    with pytest.raises(unspoof.UnspoofError, match="never overwrites"):
        unspoof.adapt(photos, tmp_path / "model")


def test_the_command_takes_videos_and_counts_errors_on_held_out_scenes(tmp_path):
    photos = fill(tmp_path / "photos", live=portrait(), attack=replay())
    other = portrait().rotate(12).crop((120, 40, 520, 400))
    write_video(photos / "live/clip.mp4", [ImageEnhance.Brightness(other).enhance(0.6)] * 12)
    process = run("adapt", photos, "--out", tmp_path / "model")
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("of 7") == 2 and "not measured" in process.stdout


def test_live_photos_alone_are_refused(tmp_path):
    with pytest.raises(unspoof.UnspoofError, match="let attacks through"):
        unspoof.adapt(fill(tmp_path / "photos", live=portrait()), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_chains_of_near_copies_and_clips_stay_together():
    angles = np.radians([0, 40, 20, 120, 200, 280])
    groups = scene_groups(np.column_stack([np.cos(angles), np.sin(angles)]), [*[""] * 4, "c", "c"])
    assert groups[0] == groups[1] == groups[2] and groups[4] == groups[5]
    assert len(set(groups)) == 3


def test_statistics_invert_their_moment_and_keep_few_directions():
    embeddings = np.random.default_rng(0).normal(size=(40, 30))
    statistics = Statistics.of(embeddings)
    assert len(statistics.directions) == 5
    moment = statistics.directions.T @ statistics.directions + statistics.rest * np.eye(30)
    assert statistics.solve(embeddings) @ moment == pytest.approx(embeddings)


def test_logistic_fit_and_calibration_recover_known_odds():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3))
    chances = 1 / (1 + np.exp(-features @ [1, -2, 0.5]))
    assert fit_logistic(features, chances, np.ones(200), 1e-9) == pytest.approx(
        [1, -2, 0.5], abs=1e-4
    )
    live = rng.random(20_000) < 0.8
    # For unit normals at 4 and 2, the log odds at even priors are 2x - 6.
    calibration = fit_calibration(rng.normal(np.where(live, 4, 2)), live)
    assert (calibration.scale, calibration.offset) == pytest.approx((2, -6), rel=0.06)


@pytest.mark.parametrize("seed", range(5))
def test_a_chosen_threshold_meets_its_target_with_undecided_photos_counted(checker, seed):
    rng, spec = np.random.default_rng(seed), checker.spec
    live = np.arange(800) % 2 == 0

    def face(mean):
        problem = "blurred" if rng.random() < 0.01 else None
        return Prediction(
            unspoof.Box(0, 0, 1, 1), rng.normal(mean, 1.5), problem, np.empty(0), None
        )

    photos = [
        [face(3 if is_live else -1) for _ in range(rng.choice(3, p=[0.01, 0.9, 0.09]))]
        for is_live in live
    ]
    curve = error_curve(photos, live, spec.calibration)
    for targets, rows in (((0.05, None), ~live), ((None, 0.05), live)):
        moved = structs.replace(spec, thresholds=choose_thresholds(curve, *targets))
        wrong = np.array([bool(judge_all(faces, moved)) for faces in photos]) != live
        assert 0.04 <= wrong[rows].mean() <= 0.05
