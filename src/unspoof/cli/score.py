"""`unspoof score`"""

import sys
from pathlib import Path
from typing import Any

import click

from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import note, printable


@click.command()
@click.argument("manifest", type=PATH)
@click.option(
    "--out", type=PATH, required=True, help="The score file. Repeat the command to resume it."
)
@options.model
@click.option("--split", "splits", multiple=True, help="Only these splits, such as dev,test.")
@click.option("--boxes", is_flag=True, help="Judge the manifest's boxes.")
@options.gates
@click.option("--robustness", is_flag=True, help="Also score 18 worse captures of each photo.")
@click.option("--ray", metavar="ADDRESS", help="Score on a Ray cluster; local starts one.")
@options.overwrite
@options.faces
@options.threshold
@options.target_apcer
@options.target_bpcer
@options.device
def score(manifest: Path, out: Path, **settings: Any) -> None:
    """Run a model over a manifest, and write a score file for `unspoof evaluate`.

    MANIFEST may also be a folder with live/ and attack/.
    """
    from unspoof.scoring.score import score as write_score_file

    verdicts = write_score_file(manifest, out, **settings)
    counts = ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.most_common())
    print(printable(f"Wrote {out}: {counts}"))
    if verdicts["error"]:
        note(f"{verdicts['error']:,} files could not be read: the reason column says why")
    if verdicts["error"] == verdicts.total():
        sys.exit(2)
