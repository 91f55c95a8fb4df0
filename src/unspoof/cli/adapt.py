"""`unspoof adapt`"""

from pathlib import Path
from typing import Any

import click

import unspoof
from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import print_table, printable


@click.command()
@click.argument("photos", type=PATH)
@click.option("--out", type=PATH, required=True, help="The new model folder.")
@options.model
@options.target_apcer
@options.target_bpcer
def adapt(photos: Path, out: Path, model: str, **targets: Any) -> None:
    """Fit a model to your own camera, from a few photos or videos.

    PHOTOS is a folder with live/ and attack/, or a manifest.
    """
    done = unspoof.adapt(photos, out, model, **targets)
    if done.before and done.after:
        rows = [
            [
                name,
                f"{e.attacks_accepted} of {e.attacks}" if e.attacks else "not measured",
                f"{e.live_rejected} of {e.live}" if e.live else "not measured",
            ]
            for name, e in (("before", done.before), ("after", done.after))
        ]
        title = "Errors on photos that were held out of the fit"
        print_table(title, ["", "Attacks accepted", "Live rejected"], rows)
    for text in (*done.notes, f"Wrote {done.folder}: use it with --model {done.folder}"):
        print(printable(text))
