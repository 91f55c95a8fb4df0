"""Opening a path or bytes as a stream, with a plain cause when that fails."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from unspoof.errors import LimitError, MediaError
from unspoof.media.formats import HEAD_BYTES, video_container

Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview
ENCODED_TYPES = (str, os.PathLike, bytes, bytearray, memoryview)


@contextmanager
def open_encoded(source: Encoded) -> Iterator[IO[bytes]]:
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
        return
    try:
        if not stat.S_ISREG(os.stat(source).st_mode):
            raise MediaError("not a regular file")
        stream = open(source, "rb")  # noqa: SIM115
    except FileNotFoundError:
        raise MediaError("no such file") from None
    except (OSError, ValueError) as error:
        raise MediaError(f"cannot open the file: {getattr(error, 'strerror', error)}") from error
    with stream:
        yield stream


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
