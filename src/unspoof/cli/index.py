"""`unspoof index`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unspoof.cli.output import note, print_table, printable
from unspoof.data.splits import DEV_SHARE, count_samples

_MOST_LEAKS = 10


def index(
    inputs: Annotated[list[Path], Argument(help="Data set folders, and manifests to merge in.")],
    out: Annotated[Path, Option(help="The manifest to write.")],
    protocol: Annotated[
        str | None,
        Option(help="CelebA-Spoof: intra, 1, 2-high, 2-middle, 2-low. OULU-NPU: 1, 2, 3-1 to 4-6."),
    ] = None,
    dev_share: Annotated[
        float, Option(help="Carved from train where there is no dev.")
    ] = DEV_SHARE,
    frame_rate: Annotated[float, Option(help="Frames a second to extract from videos.")] = 1,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing manifest.")] = False,
) -> None:
    """Turn data sets in their own layouts into one manifest."""
    from unspoof.data.index import index as build_index
    from unspoof.data.summary import data_tables

    done = build_index(
        inputs,
        out,
        protocol=protocol,
        dev_share=dev_share,
        frame_rate=frame_rate,
        overwrite=overwrite,
    )
    for table in data_tables(count_samples(done.samples)):
        print_table(*table)
    for source, moved in done.carved.items():
        note(f"{source} has no dev split: moved {moved:,} train files there, by subject or clip")
    for fate, tally in (("skipped", done.skipped), ("kept", done.flawed)):
        for cause, number in tally.counts.most_common():
            note(f"{fate} {number:,}: {cause} (first: {tally.examples[cause]})")
    if done.leaks:
        shown = list(done.leaks.items())[:_MOST_LEAKS]
        names = ", ".join(f"{subject} ({'/'.join(splits)})" for subject, splits in shown)
        note(f"{len(done.leaks):,} subjects leak across splits: {names}")
    print(printable(f"Wrote {len(done.samples):,} rows to {out}"))
