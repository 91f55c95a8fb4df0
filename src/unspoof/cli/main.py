"""The `unspoof` command."""

import io
import logging
import os
import sys
import traceback
from typing import Annotated

import typer

import unspoof
from unspoof.cli.adapt import adapt
from unspoof.cli.check import check
from unspoof.cli.evaluate import evaluate
from unspoof.cli.index import index
from unspoof.cli.output import printable
from unspoof.cli.score import score
from unspoof.cli.serve import serve
from unspoof.cli.train import pretrain, train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (check, adapt, serve, index, pretrain, train, score, evaluate):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"unspoof {unspoof.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Face anti-spoofing: is this a live person, or a print, a screen or a mask?"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    log = logging.getLogger("unspoof")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO if os.environ.get("LOCAL_RANK", "0") == "0" else logging.WARNING)
    log.propagate = False
    try:
        app(prog_name="unspoof")
    except (unspoof.UnspoofError, OSError) as error:
        # A loader's worker sends its error wrapped in a traceback, with the cause last.
        cause = str(error).strip().splitlines()[-1].removeprefix("unspoof.errors.UnspoofError: ")
        print(f"error: {printable(cause)}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python's own status of 1 would read as "not live".
        traceback.print_exc()
        sys.exit(2)
