"""`unspoof serve`"""

from typing import Any

import click

from unspoof.cli import options
from unspoof.errors import require

_COUNT = click.IntRange(min=1)


@click.command()
@click.option("--host", default="127.0.0.1", help="Any but loopback needs UNSPOOF_API_KEY.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000)
@options.model
@click.option("--workers", type=_COUNT, default=1, help="Processes. One already uses every core.")
@click.option(
    "--max-upload-mb", type=click.FloatRange(min=0.01), default=200, help="Larger uploads get 413."
)
@click.option("--max-requests", type=_COUNT, default=40, help="At once in a worker. More get 503.")
@options.target_apcer
@options.target_bpcer
@options.device
def serve(host: str, port: int, max_upload_mb: float, **settings: Any) -> None:
    """Serve the HTTP API and a webcam page."""
    require("serve", "Serving")
    from unspoof.service.server import run
    from unspoof.service.settings import Settings

    run(Settings(max_upload_bytes=int(max_upload_mb * 1e6), **settings), host, port)
