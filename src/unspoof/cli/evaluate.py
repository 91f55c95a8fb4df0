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
@options.as_json
@click.option("--report", type=PATH, help="Write an HTML page that compares them.")
@click.option("--samples", is_flag=True, help="Put some faces in the report.")
@options.overwrite
def evaluate(
    files: tuple[Path, ...],
    dev: Path | None,
    by: tuple[str, ...],
    as_json: bool,
    report: Path | None,
    samples: bool,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Give APCER, BPCER, ACER and the other standard figures.

    FILES are score files or run folders.
    """
    from unspoof.evaluation import text
    from unspoof.evaluation.evaluate import evaluate as evaluate_file

    if report:
        require("report", "The report")
        if report.suffix.lower() not in (".html", ".htm"):
            raise UnspoofError(f"the report's name must end in .html, unlike {report}")
    elif samples:
        raise UnspoofError("--samples goes with --report")
    if dev and len(files) > 1:
        raise UnspoofError("--dev holds one model's scores, so give one score file with it")
    columns = [name for names in by for name in names.split(",")]
    evaluations = []
    for file in files:
        evaluation = evaluate_file(file, dev=dev, by=columns, **settings)
        evaluations += [evaluation] if report else []
        figures = evaluation.figures
        if as_json:
            print(json.dumps(figures))
            continue
        for line in (f"{file}: {text.basis(figures)}", *(f"note: {n}" for n in figures["notes"])):
            print(printable(line))
        for table in text.figure_tables(figures):
            print_table(*table)
    if report:
        from unspoof.evaluation.report import write_report

        write_report(evaluations, report, samples=samples, overwrite=overwrite)
        note(f"Wrote {report}")
