"""`unspoof serve`"""

from typing import Annotated

from typer import Option

from unspoof.cli.options import Model, OnDevice, TargetApcer, TargetBpcer
from unspoof.errors import require


def serve(
    host: Annotated[str, Option(help="Any but loopback needs UNSPOOF_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    model: Model = "default",
    workers: Annotated[int, Option(min=1, help="Processes. One already uses every core.")] = 1,
    max_upload_mb: Annotated[float, Option(min=0.01, help="Larger uploads get 413.")] = 200,
    max_requests: Annotated[int, Option(min=1, help="At once in a worker. More get 503.")] = 40,
    target_apcer: TargetApcer = None,
    target_bpcer: TargetBpcer = None,
    device: OnDevice = "cpu",
) -> None:
    """Serve the HTTP API and a webcam page."""
    require("serve", "Serving")
    from unspoof.service.server import run
    from unspoof.service.settings import Settings

    settings = Settings(
        model=model,
        workers=workers,
        max_upload_bytes=int(max_upload_mb * 1e6),
        max_requests=max_requests,
        target_apcer=target_apcer,
        target_bpcer=target_bpcer,
        device=device,
    )
    run(settings, host, port)
