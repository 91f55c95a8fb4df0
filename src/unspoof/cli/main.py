"""The `unspoof` command."""

import io
import logging
import os
import signal
import sys
import traceback

import click

import unspoof
from unspoof.cli.adapt import adapt
from unspoof.cli.camera import camera
from unspoof.cli.check import check
from unspoof.cli.crossval import crossval
from unspoof.cli.evaluate import evaluate
from unspoof.cli.index import index
from unspoof.cli.output import printable
from unspoof.cli.score import score
from unspoof.cli.serve import serve
from unspoof.cli.train import pretrain, train

app = click.Group(
    commands=[check, camera, adapt, serve, index, pretrain, train, crossval, score, evaluate],
    help="Face anti-spoofing: is this a live person, or a print or a screen?",
    context_settings={"show_default": True, "max_content_width": 120},
)
click.version_option(unspoof.__version__, message="%(prog)s %(version)s")(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    log = logging.getLogger("unspoof")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO if os.environ.get("LOCAL_RANK", "0") == "0" else logging.WARNING)
    log.propagate = False
    try:
        app(prog_name="unspoof", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except (unspoof.UnspoofError, OSError) as error:
        # A loader's worker sends its error wrapped in a traceback, with the cause last.
        cause = str(error).strip().splitlines()[-1].removeprefix("unspoof.errors.UnspoofError: ")
        print(f"error: {printable(cause)}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # As Click wraps it.
            sys.exit(128 + signal.SIGINT)
        # Python's own status of 1 would read as "not live".
        traceback.print_exc()
        sys.exit(2)
