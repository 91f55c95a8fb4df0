"""`unspoof index`"""

from pathlib import Path
from typing import Any

import click

from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import note, print_table, printable
from unspoof.data.splits import DEV_SHARE, count_samples

_MAX_LEAKS = 10


@click.command()
@click.argument("inputs", type=PATH, nargs=-1, required=True)
@click.option("--out", type=PATH, required=True, help="The manifest to write.")
@click.option(
    "--protocol",
    help="CelebA-Spoof: intra, 1, 2-high, 2-middle, 2-low. OULU-NPU: 1, 2, 3-1 to 4-6.",
)
@click.option("--dev-share", default=DEV_SHARE, help="Carved from train where there is no dev.")
@click.option("--frame-rate", default=1.0, help="Frames a second to extract from videos.")
@options.overwrite
def index(inputs: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Turn data sets in their own layouts into one manifest.

    INPUTS are data set folders, and manifests to merge in.
    """
    from unspoof.data.index import index as build_index
    from unspoof.data.summary import data_tables

    done = build_index(inputs, out, **settings)
    for table in data_tables(count_samples(done.samples)):
        print_table(*table)
    for source, moved in done.carved.items():
        note(f"{source} has no dev split: moved {moved:,} train files there, by subject or clip")
    for fate, tally in (("skipped", done.skipped), ("kept", done.flawed)):
        for cause, number in tally.counts.most_common():
            note(f"{fate} {number:,}: {cause} (first: {tally.examples[cause]})")
    if done.leaks:
        shown = list(done.leaks.items())[:_MAX_LEAKS]
        names = ", ".join(f"{subject} ({'/'.join(splits)})" for subject, splits in shown)
        note(f"{len(done.leaks):,} subjects leak across splits: {names}")
    print(printable(f"Wrote {len(done.samples):,} rows to {out}"))
