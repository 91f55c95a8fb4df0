"""`unspoof serve`"""

from typing import Any

import click

import unspoof
from unspoof.cli import options

_COUNT = click.IntRange(min=1)


@click.command()
@click.option("--host", default="127.0.0.1", help="Any but loopback needs UNSPOOF_API_KEY.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000)
@options.model
@click.option("--workers", type=_COUNT, default=1, help="Processes. One already uses every core.")
@click.option(
    "--max-upload-mb", type=click.FloatRange(min=0.01), default=200, help="Larger uploads get 413."
)
@click.option("--max-memory-mb", type=_COUNT, default=1500, help="The most that a worker takes.")
@click.option("--max-requests", type=_COUNT, default=40, help="At once in a worker. More get 503.")
@click.option(
    "--max-sessions", type=_COUNT, default=1000, help="Not yet expired or deleted. More get 503."
)
@click.option(
    "--allow-origin",
    "allow_origins",
    multiple=True,
    metavar="ORIGIN",
    help="A site that may embed the widget, such as https://example.com. Repeat it for more.",
)
@click.option("--public-url", metavar="URL", help="Where browsers reach the service.")
@click.option(
    "--store",
    metavar="URL",
    envvar="UNSPOOF_STORE",
    show_envvar=True,
    help="redis://HOST:PORT, to share sessions between workers or machines.",
)
@options.faces
@options.threshold
@options.target_apcer
@options.target_bpcer
@options.device
def serve(**settings: Any) -> None:
    """Serve liveness sessions, their widget, and checks of photos and videos."""
    unspoof.serve(**settings)
