"""Training from Python: the calls behind `unspoof train` and `unspoof pretrain`.

PyTorch loads only once the settings and the manifest have proved good.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unspoof.data.manifest import read_manifest
from unspoof.errors import UnspoofError, require
from unspoof.file_names import CONFIG_FILE, SPEC_FILE, WEIGHTS_FILE
from unspoof.inference.spec import SHIPPED_NAMES

if TYPE_CHECKING:
    from unspoof.training.config import RunConfig

PathLike = str | os.PathLike[str]
Setting = str | float | bool | Sequence[str] | None  # `config.py` has each key's own type.


def pretrain(manifest: PathLike, out: PathLike, /, **settings: Setting) -> Path:
    """Run DINO on the train rows, without their labels. Run it again to resume."""
    require("train", "Pre-training")
    from unspoof.training.config import PretrainConfig, build_config

    return _run(build_config(PretrainConfig, settings), manifest, out)


def train(
    manifest: PathLike,
    out: PathLike,
    /,
    preset: str = "default",
    init: PathLike | None = None,
    **settings: Setting,
) -> Path:
    """Train, export and calibrate a model, and return its folder. Run it again to resume.

    `init` is a model to continue from (a shipped one, a run or a model folder) or a `pretrain`
    run. Its network replaces that of the settings. A finished run can be given more `epochs`.
    """
    require("train", "Training")
    from unspoof.training.config import preset_config

    given = _from_init(os.fspath(init), settings) if init else settings
    return _run(preset_config(preset, given), manifest, out)


def _run(config: "RunConfig", manifest: PathLike, out: PathLike) -> Path:
    samples = read_manifest(manifest)
    from unspoof.training.runs import run

    run(config, samples, Path(out))
    return Path(out)


def _from_init(init: str, settings: dict[str, Any]) -> dict[str, Any]:
    from unspoof.training.config import read_settings

    folder = Path(init)
    if init in SHIPPED_NAMES or (folder / SPEC_FILE).is_file():
        from unspoof.training.methods.warm_start import continued_settings

        return continued_settings(init, settings)
    if not all((folder / name).is_file() for name in (WEIGHTS_FILE, CONFIG_FILE)):
        raise UnspoofError(
            f"{init} is not a model or a finished run: give {', '.join(SHIPPED_NAMES)}, "
            f"a folder with {SPEC_FILE}, or one that `unspoof pretrain` finished"
        )
    saved = read_settings(folder / CONFIG_FILE)
    network = {key: saved[key] for key in ("backbone", "as_pretrained") if key in saved}
    return settings | network | {"weights": init}
