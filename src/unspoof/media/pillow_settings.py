"""Decoding that ignores Pillow's process-wide settings, and leaves them in force for the host."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageFile

_lock = threading.Lock()
_decoding: list[int] = []  # The threads inside `own_settings`.


class _LoadTruncated:
    """Stands in for a true `LOAD_TRUNCATED_IMAGES`."""

    def __bool__(self) -> bool:
        return threading.get_ident() not in _decoding


class _PixelLimit(int):
    """Stands in for `MAX_IMAGE_PIXELS`, which Pillow doubles and compares with a size."""

    def __rmul__(self, factor: int) -> "_PixelLimit":
        return _PixelLimit(factor * int(self))

    def __lt__(self, pixels: int) -> bool:
        return int(self) < pixels and threading.get_ident() not in _decoding


@contextmanager
def own_settings(max_pixels: int) -> Iterator[None]:
    """On this thread, a cut-off file is an error and images of up to `max_pixels` open."""
    with _lock:
        if ImageFile.LOAD_TRUNCATED_IMAGES:
            ImageFile.LOAD_TRUNCATED_IMAGES = _LoadTruncated()  # type: ignore[assignment]
        if (limit := Image.MAX_IMAGE_PIXELS) is not None and max_pixels > int(limit):
            Image.MAX_IMAGE_PIXELS = _PixelLimit(limit)
        _decoding.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _decoding.remove(threading.get_ident())
            if not _decoding and isinstance(ImageFile.LOAD_TRUNCATED_IMAGES, _LoadTruncated):
                ImageFile.LOAD_TRUNCATED_IMAGES = True
            if not _decoding and isinstance(Image.MAX_IMAGE_PIXELS, _PixelLimit):
                Image.MAX_IMAGE_PIXELS = int(Image.MAX_IMAGE_PIXELS)
