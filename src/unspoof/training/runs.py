"""Each kind of run, from its settings to a finished folder."""

import logging
import shutil
from pathlib import Path

from unspoof.data.manifest import Sample, read_manifest
from unspoof.errors import UnspoofError
from unspoof.file_names import DATA_FILE, FINDER_FILE, LANDMARKS_FILE, SPEC_FILE
from unspoof.inference.spec import find_model
from unspoof.training.config import (
    FinderConfig,
    LandmarkConfig,
    PretrainConfig,
    RunConfig,
    TrainConfig,
)
from unspoof.training.datasets.classifier import ClassifierExamples
from unspoof.training.datasets.splits import Splits, supervised_rows, train_rows, with_dev
from unspoof.training.engine.loop import check_launcher
from unspoof.training.engine.run_folder import make_once, open_run
from unspoof.training.export.model_folder import FittedModel, export_model
from unspoof.training.methods.dino import pretrain_backbone
from unspoof.training.methods.finder import train_finder
from unspoof.training.methods.graph_probe import heads_on_graph
from unspoof.training.methods.landmarks import train_landmarks
from unspoof.training.methods.noisy_student import make_pseudo_labels
from unspoof.training.methods.supervised import train_classifier

log = logging.getLogger(__name__)


def run(config: RunConfig, samples: list[Sample], folder: Path) -> None:
    check_launcher(config)
    if isinstance(config, TrainConfig):
        _train(config, with_dev(samples), folder)
        return
    # The same dev rows that `train` would carve stay unseen in pre-training too.
    rows = train_rows(with_dev(samples) if isinstance(config, PretrainConfig) else samples)
    with open_run(folder, config, rows):
        if isinstance(config, PretrainConfig):
            pretrain_backbone(config, rows, folder)
        elif isinstance(config, LandmarkConfig):
            train_landmarks(config, rows, folder)
        elif isinstance(config, FinderConfig):
            train_finder(config, rows, folder)


def _train(config: TrainConfig, samples: list[Sample], folder: Path) -> None:
    rows = supervised_rows(samples, config.planes)
    if config.rounds and not rows.unlabelled:
        raise UnspoofError(
            "noisy student needs train rows with an empty label: add some, or set rounds=0"
        )
    if config.tensorboard and not (config.epochs or config.init):
        log.warning("with epochs=0 there are no steps for TensorBoard to show")
    if config.teacher:
        find_model(config.teacher)
    faces = train_rows(read_manifest(config.faces)) if config.faces else []
    if faces and config.planes:
        raise UnspoofError("faces cannot be combined with planes")
    with open_run(folder, config, samples, faces):
        _train_rounds(config, rows, faces, folder)


def _train_rounds(config: TrainConfig, rows: Splits, faces: list[Sample], folder: Path) -> None:
    teacher: str | Path | None = config.teacher
    for number in range(1 if teacher else 0, config.rounds + 1):
        stage = folder if number == config.rounds else folder / f"round{number}"
        if config.rounds:
            log.info("round %d of %d", number, config.rounds)
        if not (stage / SPEC_FILE).exists():
            seeded = config.model_copy(update={"seed": config.seed + 1000 * number})
            _train_stage(seeded, rows, faces, teacher, stage, folder)
        teacher = stage


def _train_stage(
    config: TrainConfig,
    rows: Splits,
    faces: list[Sample],
    teacher: str | Path | None,
    stage: Path,
    run: Path,
) -> None:
    examples = ClassifierExamples(config, rows.labelled, faces)
    if config.graph:
        draft = heads_on_graph(config, rows, examples, stage)
        make_once(
            stage / SPEC_FILE,
            lambda: FittedModel(draft, config, rows, stage).with_glance(examples).write(),
        )
        return
    pseudo_labels = make_pseudo_labels(teacher, rows.unlabelled, config, stage) if teacher else []
    network = train_classifier(config, rows, stage, faces, pseudo_labels)

    def finish() -> None:
        if stage != run:
            shutil.copyfile(run / DATA_FILE, stage / DATA_FILE)
        for name in (FINDER_FILE, LANDMARKS_FILE) if config.init else ():
            if (own := find_model(str(config.init)) / name).exists():
                shutil.copyfile(own, stage / name)
        export_model(network, config, rows, examples, stage)

    make_once(stage / SPEC_FILE, finish)
