"""`unspoof camera`"""

import sys
from typing import Any

import click

import unspoof
from unspoof.cli import options
from unspoof.cli.options import PATH
from unspoof.cli.output import printable


@click.command()
@click.argument("source", default="0")
@click.option("--session", is_flag=True, help="Run one liveness session, with head movements.")
@click.option("--prompts", type=int, help="How many movements the session asks for.")
@click.option("--collect", type=PATH, metavar="DIR", help="Gather photos for `unspoof adapt` here.")
@click.option("--only", type=click.Choice(["live", "attack"]), help="Gather only these.")
@click.option("--window/--no-window", default=True, help="Show the picture. It needs a desktop.")
@options.model
@options.faces
@options.box
@options.threshold
@options.target_apcer
@options.target_bpcer
def camera(source: str, **settings: Any) -> None:
    """Watch a local camera, and show its verdicts. Stop with q in the window, or Ctrl+C.

    SOURCE is the camera's number, or a video file in its place.

    Exit status of a session: 0 live, 1 not live, 2 an error.
    """
    result = unspoof.camera(source, say=lambda text: print(printable(text)), **settings)
    sys.exit(int(result is not None and not result))
