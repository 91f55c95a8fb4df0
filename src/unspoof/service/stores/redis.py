"""Sessions in Redis or Valkey, shared by any number of servers. Each is a hash that expires."""

from typing import Any

import redis
import redis.asyncio

from unspoof.errors import UnspoofError
from unspoof.service.stores.base import LEASE_SECONDS, Lease, StoreError, Ticket, full

_OPEN = "unspoof:sessions"  # Every session's key, scored by when it expires.
_OPTIONS: dict[str, Any] = {"socket_timeout": 2, "socket_connect_timeout": 2}
# Milliseconds by the store's clock, so that the servers' own need not agree.
_NOW = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
"""
_CREATE = f"""{_NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', now)
if redis.call('ZCARD', KEYS[2]) >= tonumber(ARGV[2]) then return 0 end
redis.call('HSET', KEYS[1], 'token_hash', ARGV[3], 'model', ARGV[4], 'state', ARGV[5],
    'frames', 0, 'done', 0, 'created', now, 'time', 0, 'leased_until', 0)
redis.call('PEXPIRE', KEYS[1], ARGV[1])
redis.call('ZADD', KEYS[2], now + ARGV[1], KEYS[1])
redis.call('PEXPIRE', KEYS[2], ARGV[1])
return 1
"""
_LEASE = f"""{_NOW}
local done, leased_until, created, time = unpack(
    redis.call('HMGET', KEYS[1], 'done', 'leased_until', 'created', 'time'))
if done ~= '0' or now < tonumber(leased_until) then return false end
time = math.max(now - created, tonumber(time))
redis.call('HSET', KEYS[1], 'leased_until', now + ARGV[1], 'time', time)
return {{redis.call('HINCRBY', KEYS[1], 'frames', 1), time, redis.call('HGET', KEYS[1], 'state')}}
"""
_COMMIT = """
if redis.call('HGET', KEYS[1], 'frames') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'state', ARGV[2], 'done', ARGV[3], 'leased_until', 0)
return 1
"""
_DELETE = """
redis.call('ZREM', KEYS[2], KEYS[1])
return redis.call('DEL', KEYS[1])
"""
_TICKET = "return redis.call('HMGET', KEYS[1], 'token_hash', 'model', 'frames', 'done')"
_STATE = "return redis.call('HGET', KEYS[1], 'state')"


class RedisStore:
    def __init__(self, url: str, seconds: float, max_sessions: int) -> None:
        """Raises `UnspoofError` unless the store answers now."""
        try:
            with redis.Redis.from_url(url, **_OPTIONS) as probe:
                probe.eval("return 1", 0)
        except (redis.RedisError, ValueError, TypeError) as error:
            # A malformed address's message may quote its password.
            cause = error if isinstance(error, redis.RedisError) else "give redis://HOST:PORT"
            raise UnspoofError(f"cannot use the session store: {cause}") from None
        self._client = redis.asyncio.Redis.from_url(url, **_OPTIONS)
        self._limits = round(1000 * seconds), max_sessions

    async def create(self, name: str, ticket: Ticket, state: bytes) -> None:
        fields = ticket.token_hash, ticket.model, state
        if not await self._run(_CREATE, name, *self._limits, *fields):
            raise full()

    async def ticket(self, name: str) -> Ticket | None:
        token_hash, model, frames, done = await self._run(_TICKET, name)
        if token_hash is None:
            return None
        return Ticket(token_hash.decode(), model.decode(), int(frames), done == b"1")

    async def state(self, name: str) -> bytes | None:
        return await self._run(_STATE, name) or None

    async def lease(self, name: str) -> Lease | None:
        granted = await self._run(_LEASE, name, round(1000 * LEASE_SECONDS))
        return Lease(granted[0], granted[1] / 1000, granted[2]) if granted else None

    async def commit(self, name: str, lease: Lease, state: bytes, done: bool) -> bool:
        return bool(await self._run(_COMMIT, name, lease.frame, state, int(done)))

    async def delete(self, name: str) -> bool:
        return bool(await self._run(_DELETE, name))

    async def close(self) -> None:
        await self._client.aclose()

    async def _run(self, script: str, name: str, *arguments: Any) -> Any:
        try:
            return await self._client.eval(script, 2, f"unspoof:session:{name}", _OPEN, *arguments)
        except redis.RedisError as error:
            raise StoreError(f"the session store failed ({type(error).__name__})") from error
