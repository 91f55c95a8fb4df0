"""Training from Python: the calls behind `unspoof train` and `unspoof pretrain`."""

import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

from unspoof.data.manifest import Sample, read_manifest
from unspoof.errors import UnspoofError
from unspoof.file_names import CONFIG_FILE, DATA_FILE, SPEC_FILE, WEIGHTS_FILE
from unspoof.inference.spec import find_model
from unspoof.training.config import (
    FinderConfig,
    PretrainConfig,
    TrainConfig,
    build_config,
    preset_config,
)
from unspoof.training.datasets.splits import Splits, supervised_rows, train_rows, with_dev
from unspoof.training.engine.run_folder import make_once, open_run
from unspoof.training.export.model_folder import export_model
from unspoof.training.methods.dino import pretrain_backbone
from unspoof.training.methods.finder import train_finder
from unspoof.training.methods.noisy_student import make_pseudo_labels
from unspoof.training.methods.supervised import train_classifier

PathLike = str | os.PathLike[str]

log = logging.getLogger(__name__)


def pretrain(manifest: PathLike, out: PathLike, /, **settings: Any) -> Path:
    """Run DINO on the train rows, without their labels. Run it again to resume."""
    config, folder = build_config(PretrainConfig, settings), Path(out)
    if not config.is_vit:
        raise UnspoofError(f"pre-training takes a vision transformer, not {config.backbone}")
    # The same dev rows that `train` would carve stay unseen here too.
    rows = train_rows(with_dev(read_manifest(manifest)))
    open_run(folder, config, rows)
    pretrain_backbone(config, rows, folder)
    return folder


def train(
    manifest: PathLike,
    out: PathLike,
    /,
    preset: str = "default",
    init: PathLike | None = None,
    **settings: Any,
) -> Path:
    """Train, export and calibrate a model, and return its folder. Run it again to resume."""
    config, folder = preset_config(preset, _pretrained(init) | settings), Path(out)
    samples = read_manifest(manifest)
    if isinstance(config, FinderConfig):
        samples = train_rows(samples)
        open_run(folder, config, samples)
        train_finder(config, samples, folder)
        return folder
    assert isinstance(config, TrainConfig)
    samples = with_dev(samples)
    rows = supervised_rows(samples, config.planes)
    if config.rounds and not rows.unlabelled:
        raise UnspoofError(
            "noisy student needs train rows with an empty label: add some, or set rounds=0"
        )
    if config.teacher:
        find_model(config.teacher)
    faces = train_rows(read_manifest(config.faces)) if config.faces else []
    if faces and config.planes:
        raise UnspoofError("faces cannot be combined with planes")
    open_run(folder, config, samples)
    teacher: str | Path | None = config.teacher
    for number in range(1 if teacher else 0, config.rounds + 1):
        stage = folder if number == config.rounds else folder / f"round{number}"
        if config.rounds:
            log.info("round %d of %d", number, config.rounds)
        if not (stage / SPEC_FILE).exists():
            seeded = config.model_copy(update={"seed": config.seed + 1000 * number})
            _train_stage(seeded, rows, faces, teacher, stage, folder)
        teacher = stage
    return folder


def _train_stage(
    config: TrainConfig,
    rows: Splits,
    faces: list[Sample],
    teacher: str | Path | None,
    stage: Path,
    run: Path,
) -> None:
    pseudo_labels = make_pseudo_labels(teacher, rows.unlabelled, config, stage) if teacher else []
    network = train_classifier(config, rows, stage, faces, pseudo_labels)

    def finish() -> None:
        if stage != run:
            shutil.copyfile(run / DATA_FILE, stage / DATA_FILE)
        export_model(network, config, rows, stage)

    make_once(stage / SPEC_FILE, finish)


def _pretrained(init: PathLike | None) -> dict[str, Any]:
    if init is None:
        return {}
    if not all((Path(init) / name).is_file() for name in (WEIGHTS_FILE, CONFIG_FILE)):
        raise UnspoofError(f"{init} is not a finished `unspoof pretrain` run")
    saved = json.loads((Path(init) / CONFIG_FILE).read_text(encoding="utf-8"))
    return {"backbone": saved["backbone"], "weights": os.fspath(init)}
