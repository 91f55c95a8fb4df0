"""Training from Python: the calls behind `unspoof train` and `unspoof pretrain`.

PyTorch loads only once the settings and the manifest have proved good.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from unspoof.data.manifest import read_manifest
from unspoof.errors import UnspoofError, require
from unspoof.file_names import CONFIG_FILE, WEIGHTS_FILE

if TYPE_CHECKING:
    from unspoof.training.config import RunConfig

PathLike = str | os.PathLike[str]
Setting = str | float | bool | Sequence[str] | None  # `config.py` has each key's own type.


def pretrain(manifest: PathLike, out: PathLike, /, **settings: Setting) -> Path:
    """Run DINO on the train rows, without their labels. Run it again to resume."""
    require("train", "Pre-training")
    from unspoof.training.config import PretrainConfig, build_config

    config = build_config(PretrainConfig, settings)
    if not config.is_vit:
        raise UnspoofError(f"pre-training takes a vision transformer, not {config.backbone}")
    return _run(config, manifest, out)


def train(
    manifest: PathLike,
    out: PathLike,
    /,
    preset: str = "default",
    init: PathLike | None = None,
    **settings: Setting,
) -> Path:
    """Train, export and calibrate a model, and return its folder. Run it again to resume.

    `init` is a `pretrain` run, whose backbone and weights replace those of the settings.
    """
    require("train", "Training")
    from unspoof.training.config import preset_config

    return _run(preset_config(preset, settings | _pretrained(init)), manifest, out)


def _run(config: "RunConfig", manifest: PathLike, out: PathLike) -> Path:
    samples = read_manifest(manifest)
    from unspoof.training.runs import run

    run(config, samples, Path(out))
    return Path(out)


def _pretrained(init: PathLike | None) -> dict[str, Setting]:
    if init is None:
        return {}
    if not all((Path(init) / name).is_file() for name in (WEIGHTS_FILE, CONFIG_FILE)):
        raise UnspoofError(f"{init} is not a finished `unspoof pretrain` run")
    saved = json.loads((Path(init) / CONFIG_FILE).read_text(encoding="utf-8"))
    return {"backbone": saved["backbone"], "weights": os.fspath(init)}
