"""Bounds on connections that have no request in hand, which need no API key to open."""

import asyncio
import sys
from functools import cache
from typing import Any, ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

IDLE_SECONDS = 10
_MAX_IDLE = 512


@cache
def max_idle() -> int:
    """Few enough to leave half of the process's file descriptors free."""
    if sys.platform == "win32":
        return _MAX_IDLE // 2
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MAX_IDLE if limit == resource.RLIM_INFINITY else min(limit // 2, _MAX_IDLE)


class BoundedProtocol(H11Protocol):
    """Closes a connection that sends no whole header in time, and the oldest when too many wait.

    It builds on h11, as uvicorn's other parser takes headers of any size.
    """

    _idle: ClassVar[dict["BoundedProtocol", asyncio.TimerHandle]] = {}  # Oldest first.

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._note_state()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._note_state()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._note_state()

    def connection_lost(self, exc: Exception | None) -> None:
        self._forget()
        super().connection_lost(exc)

    def _note_state(self) -> None:
        if self.cycle is not None and not self.cycle.response_complete:
            self._forget()
        elif self not in self._idle and self in self.connections:
            self._idle[self] = self.loop.call_later(IDLE_SECONDS, self._drop)
            if len(self._idle) > max_idle():
                next(iter(self._idle))._drop()

    def _forget(self) -> None:
        if timer := self._idle.pop(self, None):
            timer.cancel()

    def _drop(self) -> None:
        self._forget()
        self.transport.abort()
