"""`unspoof adapt`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import unspoof
from unspoof.cli.options import Model, TargetApcer, TargetBpcer
from unspoof.cli.output import print_table, printable


def adapt(
    photos: Annotated[Path, Argument(help="A folder with live/ and attack/, or a manifest.")],
    out: Annotated[Path, Option(help="The new model folder.")],
    model: Model = "default",
    target_apcer: TargetApcer = None,
    target_bpcer: TargetBpcer = None,
) -> None:
    """Fit a model to your own camera, from a few photos or videos."""
    done = unspoof.adapt(photos, out, model, target_apcer=target_apcer, target_bpcer=target_bpcer)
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
