"""From a trained network to a model folder: export, check, calibrate and set the thresholds."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from torch import Tensor

from unspoof.calibration.statistics import Statistics
from unspoof.calibration.thresholds import default_thresholds, error_curve, fit_calibration
from unspoof.data.manifest import Sample
from unspoof.data.splits import count_samples
from unspoof.errors import MediaError, UnspoofError
from unspoof.file_names import DEV_SCORES_FILE, GRAPH_FILE
from unspoof.inference.predictor import Predictor, model_name
from unspoof.inference.results import Result
from unspoof.inference.spec import Calibration, Gates, Head, ModelSpec
from unspoof.inference.targets import operating_point, thresholds_at, with_target
from unspoof.inference.verdicts import Prediction, judge_faces, labelled_face
from unspoof.media.images import load_plane
from unspoof.parallel import ordered_map, usable_cores
from unspoof.progress import logged
from unspoof.scoring.job import answer_cells, write_scores
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.classifier import ClassifierExamples
from unspoof.training.datasets.draws import Draw, Draws
from unspoof.training.datasets.sampling import read_frame
from unspoof.training.datasets.splits import Splits
from unspoof.training.export.classifier_graph import write_classifier
from unspoof.training.export.parity import MIN_AGREEMENT, agreement
from unspoof.training.export.resizable import takes_any_size
from unspoof.training.families import FAMILIES
from unspoof.training.methods.glance import fit_glance
from unspoof.training.models.backbones import has_standard_blocks
from unspoof.training.models.classifier import Classifier

_QUANTIZING_IMAGES = 64
# Rounded weights change a rare verdict, while a fault in a float graph shows on any crop.
_PARITY_IMAGES = {"8-bit": 2000, "16-bit": 2000, "float": 32}
_MIN_STATISTICS_IMAGES, _MAX_STATISTICS_IMAGES = 32, 600

log = logging.getLogger(__name__)


def export_model(
    network: Classifier, config: TrainConfig, rows: Splits, examples: Draw, folder: Path
) -> None:
    """Write the model files. Every figure in them comes from the exported graph."""
    facts = {"backbone": config.backbone, "as_pretrained": config.as_pretrained}
    draft = draft_spec(
        network.head.weight, network.head.bias, config, rows, facts | {"depths": network.depths}
    )
    smaller = "8-bit" if has_standard_blocks(network.backbone) else "16-bit"
    for weights in (smaller, "float") if config.quantize else ("float",):
        log.info("exporting the graph with %s weights", weights)
        count = min(len(rows.labelled), _QUANTIZING_IMAGES)
        write_classifier(network, _examples(config, rows), count, weights, folder / GRAPH_FILE)
        model = FittedModel(draft, config, rows, folder)
        agreed = agreement(
            network, model.predictor, model.spec, config, rows.dev, _PARITY_IMAGES[weights]
        )
        log.info("the graph gives PyTorch's verdict on %.2f%% of dev", 100 * agreed)
        if agreed >= MIN_AGREEMENT:
            model.spec.training.update(weights=weights, agreement=agreed)
            return model.with_glance(examples).write()
    raise UnspoofError(f"the exported graph matches PyTorch on only {agreed:.1%} of dev")


class FittedModel:
    """The graph in `folder` under a draft's heads, with its calibration and thresholds from dev."""

    def __init__(self, draft: ModelSpec, config: TrainConfig, rows: Splits, folder: Path) -> None:
        self._config, self._rows, self._folder = config, rows, folder
        self.predictor = Predictor(folder, draft, threads=1)
        self._photos = _read_dev(self.predictor, config, rows.dev)
        self.spec = _fitted(draft, config, rows.dev, self._photos)

    def with_glance(self, examples: Draw) -> "FittedModel":
        """The model with the glance that its settings ask for, if that keeps dev's verdicts."""
        spec, config, rows, folder = self.spec, self._config, self._rows, self._folder
        if not config.glance:
            return self
        if config.planes or config.glance >= config.size or not takes_any_size(folder / GRAPH_FILE):
            log.warning("no glance: it needs an 8-bit DINOv2 on colour alone, and a larger size")
            return self
        glance = fit_glance(self.predictor, spec, examples, len(rows.labelled), config, folder)
        quick = FittedModel(structs.replace(spec, glance=glance), config, rows, folder)
        pairs = zip(self._results(spec), quick._results(spec), strict=True)
        agreed = float(np.mean([bool(own) == bool(other) for own, other in pairs]))
        log.info("with the glance, %.2f%% of dev stays live or not live", 100 * agreed)
        if agreed < MIN_AGREEMENT:
            log.warning("no glance: it changes too many verdicts, so raise glance_margin")
            return self
        quick.spec.training.update(glance_agreement=agreed)
        return quick

    def _results(self, spec: ModelSpec) -> list[Result]:
        return [
            Result("error", None, faces) if isinstance(faces, str) else judge_faces(faces, spec)
            for faces in self._photos
        ]

    def write(self) -> None:
        spec, config, rows, folder = self.spec, self._config, self._rows, self._folder
        answers = [[answer_cells(result)] for result in self._results(spec)]
        count = _statistics_images(config, len(rows.labelled))
        _statistics(self.predictor, _examples(config, rows), count).write(folder)
        log.info("%s: %s", operating_point(spec), spec.thresholds.rule)
        write_scores(folder / DEV_SCORES_FILE, rows.dev, answers, model_name(folder, spec))
        spec.write(folder)  # Last, as it marks the run as finished.


def draft_spec(
    weight: Tensor, bias: Tensor, config: TrainConfig, rows: Splits, facts: dict[str, Any]
) -> ModelSpec:
    """The last of the heads tells a face from anything else."""
    types = FAMILIES.values() if config.families else [None]
    *heads, face = (
        Head(weights=tuple(float(f"{w:.6g}") for w in weights), bias=own, attack_type=kind)
        for weights, own, kind in zip(weight.tolist(), bias.tolist(), [*types, None], strict=True)
    )
    # A continued model's own face head holds for as long as the backbone is unchanged.
    inherited = config.init and not config.epochs and any(face.weights)
    return ModelSpec(
        crop=config.crop,
        gates=Gates() if config.gates else None,
        calibration=Calibration(),
        thresholds=thresholds_at(0.5, "not chosen yet"),
        training=facts | {"data": count_samples([*rows.labelled, *rows.dev])},
        heads=tuple(heads),
        face_head=face if config.faces or inherited else None,
    )


def _examples(config: TrainConfig, rows: Splits) -> Draws:
    return Draws(ClassifierExamples(config, rows.labelled), config.seed + 2**33)


def _read_dev(
    predictor: Predictor, config: TrainConfig, dev: Sequence[Sample]
) -> list[list[Prediction] | str]:
    """Each photo's faces as a check would find them, or why it cannot be read."""

    def read(sample: Sample) -> list[Prediction] | str:
        try:
            planes = [load_plane(getattr(sample, name)) for name in config.planes]
            frame = read_frame(sample, config.working_side)
            faces = predictor.predict(frame, None if config.gates else sample.box, planes)
        except MediaError as error:
            log.warning("skipped %s", error)
            return "the photo cannot be read"
        return [face.without_features() for face in faces]

    return list(logged(ordered_map(read, dev, usable_cores()), len(dev), "scoring dev"))


def _fitted(
    draft: ModelSpec,
    config: TrainConfig,
    dev: Sequence[Sample],
    photos: Sequence[list[Prediction] | str],
) -> ModelSpec:
    readable = [(s, f) for s, f in zip(dev, photos, strict=True) if not isinstance(f, str)]
    live = np.array([sample.label == "live" for sample, _ in readable], bool)
    faces = [found for _, found in readable]
    subjects = map(labelled_face, faces, live)
    logits = np.array([face.logit if face else np.nan for face in subjects])
    scored = np.isfinite(logits)
    if len(set(live[scored])) < 2:
        raise UnspoofError(
            "no face was found in the dev photos of one label: for cropped faces set gates=false"
        )
    calibration = fit_calibration(logits[scored], live[scored])
    curve = error_curve(faces, live, calibration)
    thresholds = default_thresholds(curve)
    spec = structs.replace(draft, calibration=calibration, curve=curve, thresholds=thresholds)
    try:
        return with_target(spec, config.target_apcer, config.target_bpcer)
    except UnspoofError as error:
        raise UnspoofError(f"{error}. Repeat the command with another target, or none") from None


def _statistics_images(config: TrainConfig, rows: int) -> int:
    """A tenth of what the run saw, so that a short run has a short export."""
    seen = config.probe_images + config.glance_images * bool(config.glance)
    seen += config.epochs * (config.epoch_images or rows)
    return min(max(seen // 10, _MIN_STATISTICS_IMAGES), _MAX_STATISTICS_IMAGES, rows)


def _statistics(predictor: Predictor, examples: Draws, count: int) -> Statistics:
    def embed(index: int) -> np.typing.NDArray[np.float32]:
        example = examples[index]
        return predictor.classifier.run(np.asarray(example["pixels"]), np.asarray(example["face"]))[
            0
        ]

    embeddings = ordered_map(embed, range(count), usable_cores())
    return Statistics.of(np.array(list(logged(embeddings, count, "class statistics")), float))
