"""`unspoof score`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from unspoof.cli.options import Gates, Model, OnDevice, TargetApcer, TargetBpcer
from unspoof.cli.output import note, printable


def score(
    manifest: Annotated[Path, Argument(help="A manifest, or a folder with live/ and attack/.")],
    out: Annotated[Path, Option(help="The score file. Repeat the command to resume it.")],
    model: Model = "default",
    split: Annotated[list[str] | None, Option(help="Only these splits, such as dev,test.")] = None,
    boxes: Annotated[bool, Option("--boxes", help="Judge the manifest's boxes.")] = False,
    gates: Gates = True,
    robustness: Annotated[
        bool, Option("--robustness", help="Also score 18 worse captures of each photo.")
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on a Ray cluster; local starts one.")
    ] = None,
    target_apcer: TargetApcer = None,
    target_bpcer: TargetBpcer = None,
    device: OnDevice = "cpu",
) -> None:
    """Run a model over a manifest, and write a score file for `unspoof evaluate`."""
    from unspoof.scoring.score import score as write_score_file

    verdicts = write_score_file(
        manifest,
        out,
        splits=split or (),
        ray=ray,
        model=model,
        boxes=boxes,
        gates=gates,
        robustness=robustness,
        target_apcer=target_apcer,
        target_bpcer=target_bpcer,
        device=device,
    )
    counts = ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.most_common())
    print(printable(f"Wrote {out}: {counts}"))
    if verdicts["error"]:
        note(f"{verdicts['error']:,} files could not be read: the reason column says why")
    if verdicts["error"] == verdicts.total():
        raise typer.Exit(2)
