"""Running the service under uvicorn."""

import ipaddress
import logging
import os
import signal
import sys
import tempfile

import msgspec
import uvicorn
from fastapi import FastAPI

from unspoof.errors import UnspoofError
from unspoof.service.app import create_app
from unspoof.service.connections import BoundedProtocol, max_idle
from unspoof.service.sessions import NEED_A_STORE
from unspoof.service.settings import KEY_VARIABLE, Settings, api_key

_SETTINGS_VARIABLE = "UNSPOOF_WORKER_SETTINGS"
_GRACE_SECONDS = 25  # Then work is cancelled, so that the process is gone within 30.

log = logging.getLogger(__name__)


def run(settings: Settings, host: str, port: int) -> None:
    """Serve until a signal, then finish the requests in hand and return."""
    if not is_loopback(host) and not api_key():
        raise UnspoofError(f"serving on {host!r} takes an API key: set {KEY_VARIABLE}")
    if settings.public_url and not api_key():
        raise UnspoofError(f"serving at a public URL takes an API key: set {KEY_VARIABLE}")
    if settings.workers > 1 and not settings.store:
        log.warning("%s", NEED_A_STORE)
    # A bad model or setting must fail here, with its cause, not over and over in the workers.
    app = create_app(settings)
    os.environ[_SETTINGS_VARIABLE] = msgspec.json.encode(settings).decode()
    # uvicorn raises the signal again after a clean stop, which would read as a failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="unspoof-metrics-") as counters:
        if several := settings.workers > 1:
            del app
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counters
        uvicorn.run(
            f"{__name__}:worker_app" if several else app,
            factory=several,
            host=host,
            port=port,
            workers=settings.workers,
            http=BoundedProtocol,
            ws="none",
            # A whole backlog is accepted at once, before any idle connection makes way.
            backlog=max(max_idle() // 4, 8),
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=60,
        )


def worker_app() -> FastAPI:
    return create_app(msgspec.json.decode(os.environ[_SETTINGS_VARIABLE], type=Settings))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
