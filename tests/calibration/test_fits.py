import numpy as np
import pytest
from msgspec import structs

import unspoof
from unspoof.calibration.logistic import fit_logistic
from unspoof.calibration.statistics import Statistics
from unspoof.calibration.thresholds import error_curve, fit_calibration
from unspoof.inference.predictor import open_model
from unspoof.inference.targets import choose_thresholds
from unspoof.inference.verdicts import Prediction, judge_faces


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
def test_a_chosen_threshold_meets_its_target_with_undecided_photos_counted(seed):
    rng, spec = np.random.default_rng(seed), open_model("fast")[1]
    live = np.arange(800) % 2 == 0

    def face(mean):
        problem = "blurred" if rng.random() < 0.01 else None
        return Prediction(
            unspoof.Box(0, 0, 1, 1), rng.normal(mean, 1.5), problem, np.empty(0), None
        )

    photos = [
        [face(4 if is_live else -1) for _ in range(rng.choice(3, p=[0.01, 0.9, 0.09]))]
        for is_live in live
    ]
    curve = error_curve(photos, live, spec.calibration)
    for targets, rows in (((0.05, None), ~live), ((None, 0.05), live)):
        moved = structs.replace(spec, thresholds=choose_thresholds(curve, *targets))
        wrong = np.array([bool(judge_faces(faces, moved)) for faces in photos]) != live
        assert 0.04 <= wrong[rows].mean() <= 0.05
