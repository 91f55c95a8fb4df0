"""What a session store promises."""

from typing import NamedTuple, Protocol

from unspoof.errors import UnspoofError

LEASE_SECONDS = 5  # After this, a server that died in mid-frame no longer blocks its session.


class StoreError(UnspoofError):
    """The store is full, or cannot be reached."""


class Ticket(NamedTuple):
    """What is known of a session without reading its state."""

    token_hash: str
    model: str
    frames: int = 0
    done: bool = False


class Lease(NamedTuple):
    """The sole right to apply one frame."""

    frame: int  # Counted from 1.
    time: float  # Seconds since the session was made, by the store's clock. It never goes back.
    state: bytes


class Store(Protocol):
    """Each call is atomic, and a session that has expired or been deleted never comes back."""

    async def create(self, name: str, ticket: Ticket, state: bytes) -> None: ...

    async def ticket(self, name: str) -> Ticket | None: ...

    async def state(self, name: str) -> bytes | None: ...

    async def lease(self, name: str) -> Lease | None:
        """None if the session is gone, done, or leased to another frame."""

    async def commit(self, name: str, lease: Lease, state: bytes, done: bool) -> bool:
        """End a lease. False, with nothing stored, if the session is gone or was leased again."""

    async def delete(self, name: str) -> bool: ...

    async def close(self) -> None: ...


def full() -> StoreError:
    return StoreError("too many sessions are open: delete those that you have read, or try again")
