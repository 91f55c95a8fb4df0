"""`unspoof train` and `unspoof pretrain`"""

from pathlib import Path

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


@click.command()
@_manifest
@_out
@click.option(
    "--preset",
    default="default",
    help="default, paper, noisy-student, fast, face-finder or landmarks.",
)
@click.option("--init", type=PATH, help="Start from this `unspoof pretrain` run.")
@_config
@_pairs
def train(
    manifest: Path,
    out: Path,
    preset: str,
    init: Path | None,
    config: Path | None,
    pairs: tuple[str, ...],
) -> None:
    """Train a model, and end with a folder that --model accepts.

    MANIFEST may also be a folder with live/ and attack/.
    """
    require("train", "Training")
    from unspoof.training.config import read_settings

    folder = unspoof.train(manifest, out, preset, init, **read_settings(config, pairs))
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
