"""Checking an exported graph against the PyTorch network."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from unspoof.data.manifest import Sample
from unspoof.inference.predictor import Predictor
from unspoof.inference.spec import ModelSpec
from unspoof.parallel import ordered_map, usable_cores
from unspoof.progress import logged
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.classifier import plain_examples
from unspoof.training.datasets.draws import Example
from unspoof.training.datasets.splits import evenly_by_label
from unspoof.training.methods.supervised import predict
from unspoof.training.models.classifier import Classifier

MIN_AGREEMENT = 0.995
_ROUNDING = 1e-3


def agreement(
    network: Classifier,
    predictor: Predictor,
    spec: ModelSpec,
    config: TrainConfig,
    dev: Sequence[Sample],
    most: int,
) -> float:
    """The share of dev crops that both give the same verdict: live, attack or undecided."""

    def graph_logit(example: Example) -> float:
        return predictor.classifier.logit(
            predictor.classifier.run(np.asarray(example["pixels"]), np.asarray(example["face"]))[0]
        )

    def verdict(logit: float) -> int:
        score = spec.calibration.probability(logit)
        return (score >= spec.thresholds.attack) + (score >= spec.thresholds.live)

    rows = evenly_by_label(dev, most)
    examples = logged(plain_examples(rows, config), len(rows), "checking the graph")
    same = []
    while some := list(islice(examples, 64)):
        graph = list(ordered_map(graph_logit, some, usable_cores()))
        for ours, theirs in zip(graph, predict(network, some)[0], strict=True):
            # The threshold is itself a dev score, so rounding alone can put one across it.
            near = abs(ours - theirs) < _ROUNDING
            same.append(near or (np.isfinite(ours + theirs) and verdict(ours) == verdict(theirs)))
    return float(np.mean(same))
