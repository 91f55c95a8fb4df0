"""`unspoof train` and `unspoof pretrain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unspoof.cli.output import printable
from unspoof.errors import require

Manifest = Annotated[Path, Argument(help="A manifest, or a folder with live/ and attack/.")]
Out = Annotated[Path, Option(help="The run folder. Repeat the command to resume it.")]
ConfigFile = Annotated[Path | None, Option(help="Settings as TOML, or a run's config.json.")]
Pairs = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting, such as epochs=3.")
]


def train(
    manifest: Manifest,
    out: Out,
    preset: Annotated[
        str, Option(help="default, paper, noisy-student, fast or face-finder.")
    ] = "default",
    init: Annotated[Path | None, Option(help="Start from this `unspoof pretrain` run.")] = None,
    config: ConfigFile = None,
    pairs: Pairs = None,
) -> None:
    """Train a model, and end with a folder that --model accepts."""
    require("train", "Training")
    from unspoof.training.config import preset_config, read_settings

    settings = read_settings(config, pairs or ())
    preset_config(preset, settings)  # Refuse bad settings before the slow imports.
    from unspoof.training import api

    print(printable(f"Finished {api.train(manifest, out, preset, init, **settings)}"))


def pretrain(manifest: Manifest, out: Out, config: ConfigFile = None, pairs: Pairs = None) -> None:
    """Continue DINOv2 with DINO on the train rows' faces, without labels."""
    require("train", "Pre-training")
    from unspoof.training import api
    from unspoof.training.config import read_settings

    folder = api.pretrain(manifest, out, **read_settings(config, pairs or ()))
    print(printable(f"Finished {folder}: start from it with `unspoof train --init {folder}`"))
