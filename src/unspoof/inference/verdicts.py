"""From what the networks say of a face to its verdict, and from faces to a frame's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unspoof.geometry import Box, Pose
from unspoof.inference.alignment import FaceCrop
from unspoof.inference.classifier import Floats
from unspoof.inference.quality import Quality
from unspoof.inference.results import (
    AttackType,
    Face,
    HeatMap,
    Landmarks,
    Result,
    Verdict,
    deciding_face,
)
from unspoof.inference.spec import ModelSpec


@dataclass(frozen=True)
class Prediction:
    """One face as the networks saw it. Boxes are in the given photo's pixels."""

    box: Box
    logit: float
    problem: str | None  # The reason code of a gate that it fails.
    embedding: Floats
    heat_map: HeatMap | None = None
    attack_type: AttackType | None = None  # That of the head with the lowest logit.
    landmarks: Landmarks | None = None
    pose: Pose | None = None
    crop: FaceCrop | None = None
    quality: Quality | None = None
    is_face: bool = True  # False where the classifier overrules the finder.

    def without_features(self) -> "Prediction":
        """A light copy, for keeping many."""
        return replace(self, embedding=np.empty(0, np.float32), heat_map=None, crop=None)


def labelled_face(predictions: Sequence[Prediction], live: bool) -> Prediction | None:
    """The face that a photo's label is about. Beside an attack, its holder may show too."""
    usable = [face for face in predictions if math.isfinite(face.logit)]
    if live or not usable:
        return usable[0] if usable else None
    return min(usable, key=lambda face: face.logit)


def judge_face(prediction: Prediction, spec: ModelSpec) -> Face:
    if not math.isfinite(prediction.logit):
        return Face("undecided", None, prediction.problem or "no_score", box=prediction.box)
    score = spec.calibration.probability(prediction.logit)
    reason = prediction.problem
    live = score >= spec.thresholds.live
    if reason is None and not live:
        if spec.gates and prediction.quality and prediction.quality.is_dim:
            reason = "too_dark"
        elif score >= spec.thresholds.attack:
            reason = "uncertain"
    verdict: Verdict = "undecided" if reason else "live" if live else "attack"
    return Face(
        verdict,
        score,
        reason,
        attack_type=prediction.attack_type if verdict == "attack" else None,
        box=prediction.box,
        landmarks=prediction.landmarks,
        pose=prediction.pose,
        heat_map=prediction.heat_map,
        crop=prediction.crop if verdict == "live" else None,
    )


def judge_faces(predictions: Sequence[Prediction], spec: ModelSpec) -> Result:
    return combine(tuple(judge_face(prediction, spec) for prediction in predictions))


def combine(faces: tuple[Face, ...]) -> Result:
    if not faces:
        return Result("undecided", None, "no_face")
    decider = faces[deciding_face(faces)]
    return Result(
        decider.verdict, decider.score, decider.reason, attack_type=decider.attack_type, faces=faces
    )
