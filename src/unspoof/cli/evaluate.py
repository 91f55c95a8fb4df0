"""`unspoof evaluate`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unspoof.cli.options import Json
from unspoof.cli.output import note, print_table, printable
from unspoof.errors import UnspoofError, require


def evaluate(
    files: Annotated[list[Path], Argument(help="Score files or run folders.")],
    criterion: Annotated[
        str | None, Option(help="verdict, eer, min-hter, far0.01, bpcer20, apcer100 and so on.")
    ] = None,
    threshold: Annotated[float | None, Option(help="Use this threshold.")] = None,
    dev: Annotated[Path | None, Option(help="Choose the threshold on this score file.")] = None,
    by: Annotated[list[str] | None, Option(help="Slice by this column.")] = None,
    clips: Annotated[bool, Option("--clips", help="Pool each clip's frames first.")] = False,
    species: Annotated[
        list[str] | None, Option(help="Merge the species that match this regular expression.")
    ] = None,
    as_json: Json = False,
    report: Annotated[Path | None, Option(help="Write an HTML page that compares them.")] = None,
    samples: Annotated[bool, Option("--samples", help="Put some faces in the report.")] = False,
) -> None:
    """Give APCER, BPCER, ACER and the other standard figures."""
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
    evaluations = []
    for file in files:
        evaluation = evaluate_file(
            file,
            criterion=criterion,
            threshold=threshold,
            dev=dev,
            by=[name for names in by or () for name in names.split(",")],
            clips=clips,
            species=species or (),
        )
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

        write_report(evaluations, report, samples=samples)
        note(f"Wrote {report}")
