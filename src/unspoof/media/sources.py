"""Opening a path, bytes, a file object or a data URL, with a plain cause when that fails."""

import base64
import inspect
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeGuard, TypeVar

from unspoof.errors import LimitError, MediaError
from unspoof.media.formats import HEAD_BYTES, video_container

Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
Source = TypeVar("Source")

MAX_HELD_BYTES = 200_000_000  # Of a pipe or of base64, which are held in memory.
_URL = re.compile(r"\s{0,9}([a-z][a-z0-9+.-]{1,30}://|blob:http)", re.IGNORECASE)
_DATA_URL = re.compile(r"\s{0,9}data:[\w.+/-]{0,99}[;,]", re.IGNORECASE)
_BASE64_MARK = re.compile(";base64,", re.IGNORECASE)
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_MAX_NAME = 260


def is_encoded(source: object) -> TypeGuard[Encoded]:
    kinds = (str, os.PathLike, bytes, bytearray, memoryview)
    return isinstance(source, kinds) or hasattr(source, "read")


def rereadable(source: Source) -> Source | bytes:
    """A data URL or a pipe as its bytes, and anything else as it is."""
    if isinstance(source, str):
        if _URL.match(source):
            raise MediaError("that is a URL, and unspoof fetches nothing: pass the file's bytes")
        return from_base64(source) if _DATA_URL.match(source) else source
    return _from_file_object(source) if hasattr(source, "read") else source


def from_base64(text: str) -> bytes:
    """The bytes of a data URL or of bare base64, in either alphabet and with any line breaks."""
    if _URL.match(text):
        raise MediaError("that is a URL, and unspoof fetches nothing: send the file itself")
    if _DATA_URL.match(text):
        # Not at the first comma: a browser's recording lists its codecs with commas.
        if not (mark := _BASE64_MARK.search(text, 0, 300)):
            raise MediaError("a data URL must be in base64, as in data:image/jpeg;base64,...")
        text = text[mark.end() :]
    if len(text) > MAX_HELD_BYTES * 4 // 3:
        raise LimitError(f"the base64 is past the limit of {MAX_HELD_BYTES / 1e6:.0f} MB")
    try:
        digits = text.encode("ascii").translate(_FROM_URL_SAFE, b" \t\r\n")
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise MediaError("the base64 is damaged or cut off") from None


def _from_file_object(file: Any) -> Any:
    if inspect.iscoroutinefunction(file.read):
        raise MediaError("the file object is asynchronous: pass `await file.read()`")
    try:
        if not isinstance(file.read(0), bytes):
            raise MediaError("the file is open as text: open it with mode 'rb'")
        if hasattr(file, "seekable") and file.seekable():
            return file
        content = bytearray()
        while len(content) <= MAX_HELD_BYTES and (chunk := file.read(2**20)):
            content += chunk
    except (OSError, ValueError) as error:
        raise MediaError(f"cannot read the file object: {error}") from error
    if len(content) > MAX_HELD_BYTES:
        raise LimitError(f"a pipe's limit is {MAX_HELD_BYTES / 1e6:.0f} MB: give a path instead")
    return bytes(content)


def source_name(source: object) -> str | None:
    """What an answer calls its input. Never the content, nor a URL, which may hold a password."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return None
    name = os.fsdecode(name)
    if _URL.match(name) or _DATA_URL.match(name):
        return None
    return name if len(name) <= _MAX_NAME or os.path.exists(name) else f"{name[:40]}..."


@contextmanager
def open_encoded(source: Encoded) -> Iterator[IO[bytes]]:
    """A file object is read whole, as Pillow does, and is left open at the place where it was."""
    source = rereadable(source)
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, str | os.PathLike):
        with _open_path(source) as stream:
            yield stream
    else:
        place = source.tell()
        source.seek(0)
        try:
            yield source
        finally:
            source.seek(place)


def _open_path(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise MediaError("not a regular file")
        return open(path, "rb")
    except (OSError, ValueError) as error:
        if len(os.fspath(path)) > _MAX_NAME and not os.path.exists(path):
            raise MediaError(
                "no such file; if that is base64, put 'data:image/jpeg;base64,' before it"
            ) from None
        if isinstance(error, FileNotFoundError):
            raise MediaError("no such file") from None
        raise MediaError(f"cannot open the file: {getattr(error, 'strerror', error)}") from error


def read_head(stream: IO[bytes]) -> bytes:
    """The first bytes, which name the format. The stream is left at its start."""
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    if not head:
        raise MediaError("the file is empty")
    return head


def is_video(source: Encoded) -> bool:
    """Judged by content, so that a wrong extension does not matter."""
    with open_encoded(source) as stream:
        return video_container(read_head(stream)) is not None


def limit_bytes(stream: IO[bytes], limit: int, kind: str) -> None:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    if size > limit:
        raise LimitError(f"the {kind} is {size / 1e6:.0f} MB; the limit is {limit / 1e6:.0f} MB")
