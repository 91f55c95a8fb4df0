"""Running the service under uvicorn."""

import ipaddress
import os
import signal
import sys
import tempfile

import uvicorn
from fastapi import FastAPI

from unspoof.errors import UnspoofError
from unspoof.service.app import create_app
from unspoof.service.settings import KEY_VARIABLE, Settings, api_key

_SETTINGS_VARIABLE = "UNSPOOF_WORKER_SETTINGS"


def run(settings: Settings, host: str, port: int) -> None:
    """Serve until a signal, then finish the requests in hand and return."""
    if not is_loopback(host) and not api_key():
        raise UnspoofError(f"serving on {host!r} takes an API key: set {KEY_VARIABLE}")
    # A bad model must fail here, with its cause, not over and over in the workers.
    if planes := settings.checker(threads=1).spec.crop.planes:
        raise UnspoofError(f"the service takes colour alone, and this model needs {planes[0]}")
    os.environ[_SETTINGS_VARIABLE] = settings.model_dump_json()
    # uvicorn raises the signal again after a clean stop, which would read as a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="unspoof-metrics-") as counters:
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=settings.workers,
            http="h11",  # The other parser, used if installed, takes headers of any size.
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=30,
            timeout_worker_healthcheck=60,
        )


def worker_app() -> FastAPI:
    return create_app(Settings.model_validate_json(os.environ[_SETTINGS_VARIABLE]))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
