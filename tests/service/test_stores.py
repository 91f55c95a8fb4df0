import asyncio

import pytest
import redis
from servers import free_port, redis_serving

from unspoof import UnspoofError
from unspoof.service.stores import memory
from unspoof.service.stores import redis as redis_module
from unspoof.service.stores.base import StoreError, Ticket
from unspoof.service.stores.memory import MemoryStore
from unspoof.service.stores.redis import RedisStore

TICKET = Ticket("hash", "model@1")


@pytest.fixture(params=["memory", "redis"])
def using(request):
    """Runs a coroutine function on a new store of each kind."""
    if url := request.param == "redis" and request.getfixturevalue("redis_url"):
        redis.Redis.from_url(url).flushdb()

    def run(test, seconds=180, sessions=2):
        async def main():
            store = (
                RedisStore(url, seconds, sessions) if url else MemoryStore(seconds, sessions, 99)
            )
            await store.create("a", TICKET, b"\x00\xff")
            await test(store)
            await store.close()

        asyncio.run(main())

    return run


def test_frames_take_turns_until_the_session_is_done(using):
    async def test(store):
        assert await store.ticket("a") == TICKET
        leases = await asyncio.gather(*(store.lease("a") for _ in range(8)))
        (first,) = filter(None, leases)
        assert (first.frame, first.state) == (1, b"\x00\xff")
        assert await store.commit("a", first, b"one", False)
        await asyncio.sleep(0.05)
        second = await store.lease("a")
        assert second.state == b"one" and first.time + 0.04 < second.time < 180
        assert await store.commit("a", second, b"two", True)
        assert await store.lease("a") is None
        assert await store.ticket("a") == TICKET._replace(frames=2, done=True)
        assert await store.state("a") == b"two"

    using(test)


def test_a_late_frame_cannot_take_a_session_back(using, monkeypatch):
    for module in (memory, redis_module):
        monkeypatch.setattr(module, "LEASE_SECONDS", 0)

    async def test(store):
        late, current = await store.lease("a"), await store.lease("a")
        assert await store.commit("a", current, b"current", False)
        assert not await store.commit("a", late, b"late", True)
        assert await store.state("a") == b"current"

    using(test)


def test_a_deleted_session_stays_deleted_and_frees_its_place(using):
    async def test(store):
        await store.create("b", TICKET, b"b")
        with pytest.raises(StoreError, match="too many sessions"):
            await store.create("c", TICKET, b"c")
        lease = await store.lease("a")
        assert [await store.delete("a"), await store.delete("a")] == [True, False]
        assert not await store.commit("a", lease, b"back", True)
        assert [await store.ticket("a"), await store.state("a"), await store.lease("a")] == [
            None
        ] * 3
        await store.create("c", TICKET, b"c")

    using(test)


def test_an_expired_session_is_gone_and_frees_its_place(using):
    async def test(store):
        await asyncio.sleep(0.1)
        assert await store.ticket("a") is await store.state("a") is None
        await store.create("b", TICKET, b"b")

    using(test, seconds=0.05, sessions=1)


def test_memory_holds_no_more_bytes_than_it_was_given():
    async def main():
        store = MemoryStore(180, 9, 100)
        await store.create("a", TICKET, bytes(80))
        with pytest.raises(StoreError):
            await store.create("b", TICKET, b"")
        with pytest.raises(StoreError):
            await store.commit("a", await store.lease("a"), bytes(101), False)
        assert await store.commit("a", await store.lease("a"), bytes(10), False)
        await store.create("b", TICKET, b"")

    asyncio.run(main())


def test_an_outage_is_an_error_that_passes(redis_url):
    async def main():
        with redis_serving(port := free_port()) as url:
            await (store := RedisStore(url, 180, 9)).create("a", TICKET, b"a")
        with pytest.raises(StoreError):
            await store.ticket("a")
        with redis_serving(port):
            assert await store.ticket("a") is None
        await store.close()

    asyncio.run(main())


@pytest.mark.parametrize("url", ["redis://:hunter2@127.0.0.1:{}", "redis://u:hunter2", "hunter2"])
def test_a_bad_address_is_refused_without_its_password(url):
    with pytest.raises(UnspoofError, match="cannot use the session store") as refusal:
        RedisStore(url.format(free_port()), 180, 9)
    assert "hunter2" not in str(refusal.value)
