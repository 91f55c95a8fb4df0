"""`unspoof evaluate`"""

import json
from pathlib import Path
from typing import Any

import click

from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import note, print_table, printable
from unspoof.errors import UnspoofError, require


@click.command()
@click.argument("files", type=PATH, nargs=-1, required=True)
@click.option("--criterion", help="verdict, eer, min-hter, far0.01, bpcer20, apcer100 and so on.")
@click.option("--threshold", type=float, help="Use this threshold.")
@click.option("--dev", type=PATH, help="Choose the threshold on this score file.")
@click.option("--by", multiple=True, help="Slice by this column.")
@click.option("--clips", is_flag=True, help="Pool each clip's frames first.")
@click.option(
    "--species", multiple=True, help="Merge the species that match this regular expression."
)
@click.option("--split", help="Report these rows: train, dev, test or all.")
@click.option(
    "--live-label", help="The label that means live, in a file with labels such as 0 and 1."
)
@click.option("--reverse", type=PATH, multiple=True, help="In this file, a low score means live.")
@click.option("--apart", is_flag=True, help="Judge each file on its own rows, and compare none.")
@options.as_json
@click.option("--report", type=PATH, help="Write an HTML page that compares them.")
@click.option("--samples", is_flag=True, help="Show the worst mistakes' photos in the report.")
@options.overwrite
def evaluate(
    files: tuple[Path, ...],
    by: tuple[str, ...],
    as_json: bool,
    report: Path | None,
    samples: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Give APCER, BPCER, ACER and the other standard figures.

    FILES are score files or run folders. Several are compared on the rows that they share.
    """
    from unspoof.evaluation import text
    from unspoof.evaluation.answer import answer, difference_table, named_groups
    from unspoof.evaluation.compare import compare

    if report:
        require("report", "The report")
        if report.suffix.lower() not in (".html", ".htm"):
            raise UnspoofError(f"the report's name must end in .html, unlike {report}")
    elif samples:
        raise UnspoofError("--samples goes with --report")
    columns = [name for names in by for name in names.split(",")]
    evaluations = compare(files, by=columns, paths=bool(report), **settings)
    for figures in (evaluation.figures for evaluation in evaluations):
        if as_json:
            print(json.dumps(figures))
            continue
        print(printable(f"{figures['file']}: {text.basis(figures)}"))
        for line in figures["notes"]:
            print(printable(f"note: {line}"))
        for table in text.figure_tables(figures):
            print_table(*table)
    for group in () if as_json else named_groups(evaluations):
        if len(group) > 1:
            print_table(*difference_table(group))
            print(*map(printable, answer(group)), sep="\n")
    if report:
        from unspoof.evaluation.report import write_report

        write_report(evaluations, report, samples=samples, overwrite=overwrite)
        note(f"Wrote {report}")
