"""Receiving an upload into memory, within limits that hold while it is still streaming."""

import asyncio
import io
from collections.abc import AsyncGenerator, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from unspoof.service.capacity import busy
from unspoof.service.parameters import Pairs
from unspoof.service.settings import Settings

Outcome = TypeVar("Outcome")

_HOW = "send one photo or video as the multipart field 'file'"


class Admission:
    """Bounds the requests and the bytes that a worker holds. Used from its event loop alone."""

    def __init__(self, settings: Settings, max_requests: int, max_bytes: int) -> None:
        self._settings, self._max_requests, self._max_bytes = settings, max_requests, max_bytes
        self._sizes: dict[object, int] = {}

    @contextmanager
    def place(self, request: Request) -> Iterator[None]:
        if len(self._sizes) >= self._max_requests:
            raise busy()
        self._sizes[id(request)] = 0
        try:
            yield
        finally:
            del self._sizes[id(request)]

    async def body(self, request: Request, limit: int) -> bytes:
        buffer = io.BytesIO()
        async for chunk in self._chunks(request, limit):
            buffer.write(chunk)
        return buffer.getvalue()

    async def form(self, request: Request, limit: int) -> tuple[str | None, bytes, Pairs]:
        """The file's name and content, and the other fields."""
        chunks = self._chunks(request, limit)
        parser = MultiPartParser(request.headers, chunks, max_files=1, max_fields=16)
        parser.spool_max_size = limit + 1  # Never to disk.
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise HTTPException(400, f"{_HOW} ({error.message})") from None
        try:
            if not isinstance(file := form.get("file"), UploadFile):
                raise HTTPException(422, _HOW)
            fields = [(name, value) for name, value in form.multi_items() if value is not file]
            # Unlike `read`, this shares the buffer instead of copying it.
            return file.filename, file.file._file.getvalue(), fields  # type: ignore[attr-defined]
        finally:
            await form.close()

    async def _chunks(self, request: Request, limit: int) -> AsyncGenerator[bytes, None]:
        _refuse_above(limit, int(request.headers.get("content-length", 0)))
        settings, chunks, size = self._settings, request.stream(), 0
        started = asyncio.get_running_loop().time()
        while True:
            deadline = started + settings.stall_seconds + size / settings.min_speed
            try:
                async with asyncio.timeout_at(deadline), asyncio.timeout(settings.stall_seconds):
                    if (chunk := await anext(chunks, None)) is None:
                        return
            except ClientDisconnect:
                raise HTTPException(400, "the upload was broken off") from None
            except TimeoutError:
                raise HTTPException(408, "the upload is too slow") from None
            self._sizes[id(request)] = size = size + len(chunk)
            _refuse_above(limit, size)
            if sum(self._sizes.values()) > self._max_bytes:
                raise busy()
            yield chunk


def _refuse_above(limit: int, size: int) -> None:
    if size > limit:
        raise HTTPException(413, f"the upload is past the limit of {limit / 1e6:g} MB")


async def while_connected(request: Request, work: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Await `work`, and cancel it if the client leaves. The body must have been read."""
    task, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((task, leaving), return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        if task.cancel():
            await asyncio.wait((task,))
    if task.cancelled():
        raise HTTPException(499, "the client left")
    return task.result()
