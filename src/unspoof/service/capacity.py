"""Sharing a worker's memory and cores, so that no upload can exhaust or monopolise them."""

import asyncio
import ctypes
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from statistics import fmean
from threading import Condition, Event, Lock
from typing import TypeVar

from starlette.exceptions import HTTPException

from unspoof.errors import LimitError, UnspoofError, require
from unspoof.geometry import Box
from unspoof.inference.predictor import side_for_box
from unspoof.media.images import decoding_bytes
from unspoof.media.opening import open_photo
from unspoof.media.sources import is_video
from unspoof.parallel import usable_cores
from unspoof.service.settings import Settings

Outcome = TypeVar("Outcome")

_RESTING_BYTES = 250_000_000  # Python, the libraries and the model.
_LIGHT_BYTES = 40_000_000  # Enough to decode any ordinary JPEG.
_NETWORK_BYTES = 8_000_000  # For one thread's run of the networks.
_LIGHT_UPLOAD_BYTES = 10_000_000
_PROBE_BYTES = 300_000_000  # Reading a video's header may decode a frame or two.
_HEAVY_THREADS = 2
_M_MMAP_THRESHOLD = -3


def busy(cause: str = "the service is busy: try again") -> HTTPException:
    return HTTPException(503, cause, {"Retry-After": "1"})


class Capacity:
    """Ordinary photos have threads and memory of their own. Videos and huge photos share the rest.

    The shares do not depend on the cores, so an upload that fits one machine fits all.
    Use it from the worker's event loop alone.
    """

    def __init__(self, settings: Settings, working_side: int) -> None:
        self._settings, self._side = settings, working_side
        spare = settings.max_memory_bytes - _RESTING_BYTES
        self.upload_bytes = min(4 * settings.max_upload_bytes, spare // 5)
        self.session_bytes, self.frame_bytes = spare // 12, spare // 50
        self._light_bytes = _Budget(light := spare // 8)
        buffers = self.upload_bytes * 9 // 8 + self.frame_bytes  # A growing buffer has slack.
        self._heavy_bytes = spare - light - self.session_bytes - buffers
        if self._heavy_bytes < _PROBE_BYTES or self.upload_bytes < settings.max_upload_bytes:
            raise UnspoofError(
                f"{settings.max_memory_bytes / 1e6:g} MB is too little memory for uploads of "
                f"{settings.max_upload_bytes / 1e6:g} MB: raise --max-memory-mb"
            )
        cores = max(usable_cores() // settings.workers, 1)
        self._light, self._heavy = ThreadPoolExecutor(cores), ThreadPoolExecutor(_HEAVY_THREADS)
        self._running: set[Event] = set()
        self._cores, self._session_jobs = cores, 0
        self._job_seconds = deque([0.05], maxlen=20)  # The latest, and at first a wary guess.
        self._heavy_uploads: list[int] = []
        self._reserved: list[int] = []
        self._queue, self._released = asyncio.Lock(), asyncio.Event()
        if sys.platform == "linux":
            # Otherwise glibc keeps each thread's largest buffers after they are freed.
            with suppress(AttributeError):
                ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 4_000_000)

    async def run(
        self, content: bytes, work: Callable[[Event], Outcome], box: Box | None = None
    ) -> Outcome:
        """Run `work` on an upload once there is room. Its event is set if this is cancelled."""
        if len(content) <= _LIGHT_UPLOAD_BYTES and not is_video(content):

            def if_light(cancel: Event) -> list[Outcome]:
                if (cost := self._cost(content, box)) > _LIGHT_BYTES:
                    return []
                with self._light_bytes.taking(cost + _NETWORK_BYTES):
                    return [work(cancel)]

            if done := await self._on_thread(self._light, if_light):
                return done[0]
        with self._heavy_place(len(content)):
            async with self._reserving(_PROBE_BYTES if is_video(content) else 2 * len(content)):
                cost = await self._on_thread(self._heavy, lambda _: self._cost(content, box))
            if cost > self._heavy_bytes:
                raise LimitError(
                    f"decoding it takes {cost / 1e6:.0f} MB, and this service allows "
                    f"{self._heavy_bytes / 1e6:.0f} MB: send it at a lower resolution"
                )
            async with self._reserving(cost):
                return await self._on_thread(self._heavy, work)

    async def run_light(self, work: Callable[[], Outcome], frame: bytes | None = None) -> Outcome:
        """Run a session's `work` among the ordinary photos, with room for all of `frame`."""

        def within_budget(_: Event) -> Outcome:
            cost = decoding_bytes(frame, sys.maxsize) if frame else _LIGHT_BYTES
            if cost > _LIGHT_BYTES:
                raise LimitError("the frame is too large: send 640x480 to 1920x1080 pixels")
            with self._light_bytes.taking(cost + _NETWORK_BYTES):
                started, outcome = time.monotonic(), work()
            self._job_seconds.append(time.monotonic() - started)
            return outcome

        self._session_jobs += 1
        try:
            return await self._on_thread(self._light, within_budget)
        finally:
            self._session_jobs -= 1

    @property
    def frame_wait(self) -> float:
        """About how many seconds a frame would now wait behind other sessions' frames."""
        return self._session_jobs // self._cores * fmean(self._job_seconds.copy())

    def close(self) -> None:
        """This blocks the event loop, so it cannot rely on cancelled tasks to stop their work."""
        for cancel in self._running:
            cancel.set()
        for pool in (self._light, self._heavy):
            pool.shutdown(cancel_futures=True)

    def _cost(self, content: bytes, box: Box | None) -> int:
        if not is_video(content):
            if box is None:
                return decoding_bytes(content, self._side)
            with open_photo(content) as opened:
                shorter = min(opened.image.size)
            return decoding_bytes(content, side_for_box(self._side, box, shorter))
        require("video", "Reading video")
        from unspoof.media.video import Video

        return Video(content).decoding_bytes()

    async def _on_thread(
        self, pool: ThreadPoolExecutor, work: Callable[[Event], Outcome]
    ) -> Outcome:
        """If cancelled, tell the work to stop, and hold its memory until it has."""
        self._running.add(cancel := Event())
        job = pool.submit(work, cancel)
        future = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            cancel.set()
            if not job.cancel():
                await asyncio.gather(future, return_exceptions=True)
            raise
        finally:
            self._running.remove(cancel)

    @contextmanager
    def _heavy_place(self, size: int) -> Iterator[None]:
        """Heavy uploads may hold half of the places, and three quarters of the bytes."""
        held = self._heavy_uploads
        full = 2 * len(held) >= self._settings.max_requests
        if held and (full or sum(held) + size > self.upload_bytes * 3 // 4):
            raise busy()
        held.append(size)
        try:
            yield
        finally:
            held.remove(size)

    @asynccontextmanager
    async def _reserving(self, size: int) -> AsyncIterator[None]:
        async with self._queue:  # First come, first served.
            while self._reserved and sum(self._reserved) + size > self._heavy_bytes:
                self._released.clear()
                await self._released.wait()
            self._reserved.append(size)
        try:
            yield
        finally:
            self._reserved.remove(size)
            self._released.set()


class _Budget:
    """Bytes that threads take turns to hold."""

    def __init__(self, size: int) -> None:
        self._free, self._queue, self._changed = size, Lock(), Condition()

    @contextmanager
    def taking(self, size: int) -> Iterator[None]:
        with self._queue, self._changed:  # Small takers do not overtake a large one.
            self._changed.wait_for(lambda: self._free >= size)
            self._free -= size
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify()
