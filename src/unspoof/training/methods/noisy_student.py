"""A teacher's pseudo-labels for unlabelled rows, for a noised student to learn from."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unspoof.data.manifest import Sample
from unspoof.errors import MediaError, UnspoofError
from unspoof.file_names import TEACHER_SCORES_FILE
from unspoof.files import atomic
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import sigmoid
from unspoof.progress import logged
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.scenes import read_scene
from unspoof.training.engine.run_folder import make_once

log = logging.getLogger(__name__)


def make_pseudo_labels(
    teacher: str | Path, rows: Sequence[Sample], config: TrainConfig, folder: Path
) -> list[tuple[Sample, float]]:
    """Rows that the teacher is sure of, balanced by class, each with its soft label."""
    file = folder / TEACHER_SCORES_FILE
    make_once(file, lambda: _score(teacher, rows, config, file))
    scores = np.load(file)
    chosen = select_confident(scores, config.confidence, config.most_repeats)
    if not len(chosen):
        raise UnspoofError(
            f"the teacher is not sure of both classes at confidence {config.confidence:g}: "
            "train it for longer, or lower confidence"
        )
    log.info("the student gets %d of %d unlabelled rows", len(np.unique(chosen)), len(rows))
    return [(rows[index], float(scores[index])) for index in chosen]


def select_confident(
    scores: NDArray[np.float64], confidence: float, most_repeats: int
) -> NDArray[np.intp]:
    """As many live rows as attacks, surest first. The rarer class repeats, up to a limit."""
    classes = [
        np.argsort(-sureness, kind="stable")[: np.count_nonzero(sureness >= confidence)]
        for sureness in (scores, 1 - scores)
    ]
    count = min(max(map(len, classes)), most_repeats * min(map(len, classes)))
    return np.concatenate([np.resize(rows, count) for rows in classes])


def _score(teacher: str | Path, rows: Sequence[Sample], config: TrainConfig, file: Path) -> None:
    """Without noise, and before calibration, which has seen dev."""

    def predict(predictor: Predictor, sample: Sample) -> float:
        crop = predictor.spec.crop
        try:
            view = read_scene(sample, as_teacher, crop.planes).view(crop)
        except MediaError as error:
            log.warning("skipped %s", error)
            return np.nan
        return sigmoid(predictor.classifier.logit(predictor.classifier.embed(view)[0]))

    predictor = Predictor(*open_model(teacher, glance=False), threads=1)
    as_teacher = config.model_copy(update={"working_side": predictor.spec.crop.working_side})
    scores = list(logged(predictor.map(predict, rows), len(rows), "asking the teacher"))
    with atomic(file) as scratch:
        np.save(scratch, np.array(scores))
