"""Which files count as photos and videos, and finding them in folders."""

import os
from collections.abc import Iterator
from pathlib import Path

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".webm", ".mkv", ".avi"}
)
# Pictures that cannot be read. A folder's check reports them, as they may be attacks.
UNREADABLE_SUFFIXES = frozenset(
    {".gif", ".jxl", ".jp2", ".ppm", ".pgm", ".tga", ".psd", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
    | {".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".asf", ".flv", ".ogv", ".h264", ".hevc", ".mjpeg"}
)
HEAD_BYTES = 32
MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 210_000_000  # JPEG alone can be decoded at an eighth of its size.

_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_AVIF_BRANDS = (b"avif", b"avis")
_SEQUENCE_BRANDS = (b"hevc", b"hevx", b"msf1", b"avis")
_PHOTO_OPENINGS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")


def is_heic(head: bytes) -> bool:
    return head[4:8] == b"ftyp" and head[8:12] in _HEIC_BRANDS and b"avif" not in head


def is_image_sequence(head: bytes) -> bool:
    """A HEIF or AVIF animation, whose still picture need not be one of its frames."""
    return head[4:8] == b"ftyp" and head[8:12] in _SEQUENCE_BRANDS


def video_container(head: bytes) -> str | None:
    """FFmpeg's name for the container that these first bytes open, if it is one we accept."""
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
        return None if head[8:12] in _HEIC_BRANDS + _AVIF_BRANDS else "mov"
    if head[:4] == b"\x1aE\xdf\xa3":
        return "matroska"
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        return "avi"
    return None


def has_media_suffix(path: Path) -> bool:
    # "._name.jpg" is metadata that macOS leaves beside a file.
    suffix = path.suffix.lower()
    return (suffix in PHOTO_SUFFIXES or suffix in VIDEO_SUFFIXES) and path.name[:2] != "._"


def may_show_a_face(path: Path) -> bool:
    """Whether a file's name or its first bytes say that it is a photo or video of any format."""
    if path.name[:2] == "._":
        return False
    if has_media_suffix(path) or path.suffix.lower() in UNREADABLE_SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            head = stream.read(HEAD_BYTES)
    except OSError:
        return True
    photo = head.startswith(_PHOTO_OPENINGS) or head[4:8] == b"ftyp" or head[8:12] == b"WEBP"
    return photo or video_container(head) is not None


def has_video_suffix(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in VIDEO_SUFFIXES


def walk(folder: Path) -> Iterator[Path]:
    """Every file below a folder in name order. Linked folders are followed, once each."""

    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))
