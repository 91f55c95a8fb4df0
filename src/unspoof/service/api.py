"""Serving from Python: the call behind `unspoof serve`."""

import os

from unspoof.errors import require
from unspoof.inference.runtime import Device
from unspoof.service.settings import Settings


def serve(
    model: str | os.PathLike[str] = "default",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    max_upload_mb: float = 200,
    max_memory_mb: float = 1500,
    max_requests: int = 40,
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
    device: Device = "cpu",
) -> None:
    """Serve the HTTP API and its page until a signal stops it. Call it from the main thread."""
    require("serve", "Serving")
    from unspoof.service.server import run

    settings = Settings(
        model=os.fspath(model),
        workers=workers,
        max_upload_bytes=int(max_upload_mb * 1e6),
        max_memory_bytes=int(max_memory_mb * 1e6),
        max_requests=max_requests,
        target_apcer=target_apcer,
        target_bpcer=target_bpcer,
        device=device,
    )
    run(settings, host, port)
