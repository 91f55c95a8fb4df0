"""`unspoof train` and `unspoof pretrain`"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import unspoof
from unspoof.cli.options import PATH
from unspoof.cli.output import printable
from unspoof.errors import require

_manifest = click.argument("manifest", type=PATH)
_out = click.option(
    "--out", type=PATH, required=True, help="The run folder. Repeat the command to resume it."
)
_config = click.option("--config", type=PATH, help="Settings as TOML, or a run's config.json.")
_pairs = click.option(
    "--set", "pairs", multiple=True, metavar="KEY=VALUE", help="One setting, such as epochs=3."
)


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """What to train, for `train` and `crossval`."""
    preset = click.option(
        "--preset",
        default="default",
        help="default, paper, noisy-student, fast, tiny, face-finder or landmarks.",
    )
    init = click.option("--init", help="Continue from a shipped model, a run or a model folder.")
    return preset(init(_config(_pairs(command))))


def run_settings(
    preset: str, init: str | None, config: Path | None, pairs: tuple[str, ...]
) -> dict[str, Any]:
    require("train", "Training")
    from unspoof.training.config import read_settings

    return {"preset": preset} | read_settings(config, pairs) | ({"init": init} if init else {})


@click.command()
@_manifest
@_out
@run_options
def train(manifest: Path, out: Path, **options: Any) -> None:
    """Train a model, and end with a folder that --model accepts.

    MANIFEST may also be a folder with live/ and attack/.
    """
    folder = unspoof.train(manifest, out, **run_settings(**options))
    print(printable(f"Finished {folder}"))


@click.command()
@_manifest
@_out
@_config
@_pairs
def pretrain(manifest: Path, out: Path, config: Path | None, pairs: tuple[str, ...]) -> None:
    """Continue DINOv2 with DINO on the train rows' faces, without labels."""
    require("train", "Pre-training")
    from unspoof.training.config import read_settings

    folder = unspoof.pretrain(manifest, out, **read_settings(config, pairs))
    print(printable(f"Finished {folder}: start from it with `unspoof train --init {folder}`"))
