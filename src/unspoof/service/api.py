"""Serving from Python: the call behind `unspoof serve`."""

import os
from collections.abc import Sequence

from unspoof.errors import require
from unspoof.inference.predictor import Faces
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
    max_sessions: int = 1000,
    allow_origins: Sequence[str] = (),
    public_url: str | None = None,
    store: str | None = None,
    faces: Faces = "all",
    threshold: float | None = None,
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
        max_sessions=max_sessions,
        allow_origins=(allow_origins,) if isinstance(allow_origins, str) else tuple(allow_origins),
        public_url=public_url,
        store=store,
        faces=faces,
        threshold=threshold,
        target_apcer=target_apcer,
        target_bpcer=target_bpcer,
        device=device,
    )
    run(settings, host, port)
