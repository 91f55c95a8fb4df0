"""Setting a photo's metadata aside, so that damage to it cannot spoil whole pixels."""

import struct
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags, Image

from unspoof.errors import MediaError

_MAX_SEGMENTS = 100_000
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT")
_PROGRESSIVE = (0xC2, 0xC6, 0xCA, 0xCE)


class Stripped(NamedTuple):
    content: bytes
    exif: bytes = b""
    in_scans: bool = False  # A JPEG whose decoder must hold all of it at once.


def strip_jpeg(content: bytes) -> Stripped:
    """Keep the segments that say how to read the pixels."""
    kept, exif, at, components, progressive = [b"\xff\xd8"], b"", 2, 0, False
    for _ in range(_MAX_SEGMENTS):
        at = content.index(b"\xff", at)
        marker, length = struct.unpack_from(">BH", content, at + 1)
        if marker in (0x00, 0xFF) or 0xD0 <= marker <= 0xD8:  # Padding, or no length follows.
            at += 1
            continue
        segment = content[at : at + 2 + length]
        if marker == 0xDA:
            pixels = b"".join([*kept, memoryview(content)[at:]])
            return Stripped(pixels, exif, progressive or segment[4] < components)
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):
            components, progressive = segment[9], marker in _PROGRESSIVE
        if segment.startswith(b"Exif\0", 4):
            exif = exif or segment[4:]
        elif marker < 0xE0 or (
            length >= 14 and segment.startswith((b"JFIF", b"Adobe", b"ICC_"), 4)
        ):
            kept.append(segment)
        at += 2 + length
    raise MediaError("the photo has no pixels")


def strip_png(content: bytes) -> Stripped:
    """Keep the chunks that hold pixels."""
    view, exif, at, start = memoryview(content), b"", 8, 0
    kept: list[memoryview] = []
    while at + 8 <= len(content) and len(kept) < _MAX_SEGMENTS:
        length, kind = struct.unpack_from(">I4s", content, at)
        if kind == b"eXIf":
            exif = exif or content[at + 8 : at + 8 + length]
        if kind not in _PNG_PIXEL_CHUNKS:
            kept.append(view[start:at])
            start = at + 12 + length
        at += 12 + length
    return Stripped(b"".join([*kept, view[start:]]) if kept else content, exif)


def orientation(exif: bytes) -> int:
    """EXIF's orientation, or 1 where it cannot be read. XMP's does not count, as in browsers."""
    with suppress(Exception):  # Pillow reports damage with many types of exception.
        tags = Image.Exif()
        tags.load(exif)
        return int(tags[ExifTags.Base.Orientation])
    return 1
