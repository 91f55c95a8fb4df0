"""Sessions in this process's memory."""

import asyncio
import time
from dataclasses import dataclass, field

from unspoof.service.stores.base import LEASE_SECONDS, Lease, Ticket, full


@dataclass
class _Entry:
    ticket: Ticket
    state: bytes
    expiry: asyncio.TimerHandle
    created: float = field(default_factory=time.monotonic)
    leased_until: float = 0.0


class MemoryStore:
    """Use it from one event loop alone."""

    def __init__(self, seconds: float, max_sessions: int, max_bytes: int) -> None:
        self._seconds, self._max_sessions, self._max_bytes = seconds, max_sessions, max_bytes
        self._entries: dict[str, _Entry] = {}
        self._bytes = 0

    async def create(self, name: str, ticket: Ticket, state: bytes) -> None:
        # The last quarter is kept for the pictures of sessions that have begun.
        if len(self._entries) >= self._max_sessions or self._bytes > self._max_bytes * 3 // 4:
            raise full()
        expiry = asyncio.get_running_loop().call_later(self._seconds, self._forget, name)
        self._entries[name] = _Entry(ticket, state, expiry)
        self._bytes += len(state)

    async def ticket(self, name: str) -> Ticket | None:
        return entry.ticket if (entry := self._entries.get(name)) else None

    async def state(self, name: str) -> bytes | None:
        return entry.state if (entry := self._entries.get(name)) else None

    async def lease(self, name: str) -> Lease | None:
        entry, now = self._entries.get(name), time.monotonic()
        if not entry or entry.ticket.done or now < entry.leased_until:
            return None
        entry.ticket = entry.ticket._replace(frames=entry.ticket.frames + 1)
        entry.leased_until = now + LEASE_SECONDS
        return Lease(entry.ticket.frames, now - entry.created, entry.state)

    async def commit(self, name: str, lease: Lease, state: bytes, done: bool) -> bool:
        entry = self._entries.get(name)
        if not entry or entry.ticket.frames != lease.frame:
            return False
        entry.leased_until = 0.0
        if (size := self._bytes + len(state) - len(entry.state)) > self._max_bytes:
            raise full()
        entry.ticket, entry.state, self._bytes = entry.ticket._replace(done=done), state, size
        return True

    async def delete(self, name: str) -> bool:
        return self._forget(name)

    async def close(self) -> None:
        for name in list(self._entries):
            self._forget(name)

    def _forget(self, name: str) -> bool:
        if entry := self._entries.pop(name, None):
            entry.expiry.cancel()
            self._bytes -= len(entry.state)
        return entry is not None
