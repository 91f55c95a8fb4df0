"""`unspoof crossval`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import unspoof
from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import print_table
from unspoof.cli.train import run_options, run_settings

_TITLES = ["HTER", "APCER", "BPCER", "AUC", "TPR at 1% FPR", "HTER, test threshold"]
_LEGEND = """\
HTER, APCER and BPCER are at the equal-error threshold of the training side's dev rows.
"HTER, test threshold" chooses it on the left-out rows themselves, as many papers do: it flatters.
Rows with no score are left out of the rates."""


@click.command()
@click.argument("manifest", type=PATH)
@click.option("--by", default="source", help="The column whose values are left out in turn.")
@click.option(
    "--out",
    type=PATH,
    help="The folder of runs; runs/crossval-COLUMN by default. Repeat the command to resume it.",
)
@click.option("--only", multiple=True, metavar="VALUE", help="Run this fold alone.")
@click.option("--clips", is_flag=True, help="Pool each clip's frames first.")
@run_options
@options.as_json
def crossval(
    manifest: Path,
    by: str,
    out: Path | None,
    only: tuple[str, ...],
    clips: bool,
    as_json: bool,
    **run: Any,
) -> None:
    """Train without each value of a column in turn, and test on it.

    By source this is the cross-set protocol, and by species that of unseen attacks.
    """
    from unspoof.evaluation.text import percent
    from unspoof.training.crossval import RATES

    folder = out or Path("runs", f"crossval-{by}")
    settings: dict[str, Any] = {"by": by, "only": only, "clips": clips}
    found = unspoof.crossval(manifest, folder, **settings | run_settings(**run))
    if as_json:
        print(json.dumps(asdict(found)))
        return
    counts = ("live", "attacks", "no_score")
    rows = [
        [row["fold"], *(percent(row[key]) for key in RATES), *(str(row.get(n, "")) for n in counts)]
        for row in (*found.folds, found.mean | {"fold": "Mean"}, found.std | {"fold": "Deviation"})
    ]
    print_table("", [f"Left-out {by}", *_TITLES, "Live", "Attacks", "No score"], rows)
    print(_LEGEND)
