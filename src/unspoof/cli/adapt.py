"""`unspoof adapt`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import unspoof
from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import print_table, printable

if TYPE_CHECKING:
    from unspoof.calibration.diagnosis import Diagnosis


@click.command()
@click.argument("photos", type=PATH)
@click.option("--out", type=PATH, required=True, help="The new model folder.")
@click.option("--report", type=PATH, metavar="FILE", help="Write the outcome as an HTML page.")
@options.model
@options.faces
@options.target_apcer
@options.target_bpcer
def adapt(photos: Path, out: Path, model: str, **settings: Any) -> None:
    """Say why your camera's photos are turned away, and fit a model to them.

    PHOTOS is a folder with live/ and, if you have any, attack/. A manifest works too.

    Exit status: 0 a model was written, 1 none was, 2 an error.
    """
    from unspoof.calibration.report import error_rows

    done = unspoof.adapt(photos, out, model, on_diagnosis=_explain, **settings)
    if done.before and done.after:
        rows = error_rows(done.before, done.after)
        print_table("On photos that were held out of the fit", ["", "Before", "After"], rows)
    if done.folder:
        advice = f": use it with --model {done.folder}" if done.recommended else " all the same."
        last = f"Wrote {done.folder}{advice}"
    else:
        last = "No model was written."
    for text in (*map(str, done.gates), *done.notes, done.conclusion, last):
        print(printable(text))
    sys.exit(0 if done.folder else 1)


def _explain(diagnosis: "Diagnosis") -> None:
    if rows := [[cause.reason, str(cause.count), cause.advice] for cause in diagnosis.causes]:
        print_table(str(diagnosis), ["Cause", "Photos", "What to do"], rows)
    else:
        print(diagnosis, end="\n\n")
