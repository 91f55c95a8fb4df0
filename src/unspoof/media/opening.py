"""Opening a photo without decoding it, and refusing one that is too large or ambiguous."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from unspoof.errors import LimitError, MediaError, UnspoofError, require
from unspoof.media.formats import MAX_JPEG_PIXELS, MAX_PIXELS, is_heic, is_image_sequence
from unspoof.media.metadata import Stripped, orientation, strip_jpeg, strip_png
from unspoof.media.pillow_settings import own_settings
from unspoof.media.sources import Encoded, is_encoded, limit_bytes, open_encoded, read_head

MAX_BYTES = 200_000_000
_FORMATS = ("PNG", "BMP", "WEBP", "TIFF", "AVIF")
_MAX_TIFF_PAGES = 32
_AMBIGUOUS = "the photo is animated or has several pages: send one picture, or a video"


class Opened(NamedTuple):
    image: Image.Image
    orientation: int  # EXIF's, still to be applied.
    jpeg: Stripped | None = None


@contextmanager
def open_photo(photo: Encoded | Image.Image) -> Iterator[Opened]:
    """A decoder's failure inside the block becomes a `MediaError`."""
    try:
        with own_settings(MAX_PIXELS):
            opened = _open(photo)
            _check_size(opened.image)
            yield opened
    except UnspoofError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise LimitError(f"the photo is past the limit of {MAX_PIXELS // 10**6} MP") from error
    except UnidentifiedImageError:
        raise MediaError("not a photo or video in a supported format") from None
    except Exception as error:  # Decoders report damage with many types of exception.
        cause = " ".join(str(error).split())
        raise MediaError(f"the photo is damaged or cut off ({cause})") from error


def open_jpeg(content: bytes) -> Image.Image:
    with own_settings(MAX_JPEG_PIXELS):  # Pillow's own limit would refuse a 200 MP phone photo.
        return JpegImagePlugin.JpegImageFile(io.BytesIO(content))


def _open(photo: Encoded | Image.Image) -> Opened:
    if isinstance(photo, Image.Image):
        return Opened(photo, orientation(photo.info.get("exif", b"")))
    if not is_encoded(photo):
        raise MediaError(
            f"expected a path, bytes, a file, a PIL image or an array, not {type(photo).__name__}"
        )
    with open_encoded(photo) as stream:
        head = read_head(stream)
        limit_bytes(stream, MAX_BYTES, "photo")
        content = stream.read()
    if head.startswith(b"\xff\xd8\xff"):
        jpeg = strip_jpeg(content)
        return Opened(open_jpeg(jpeg.content), orientation(jpeg.exif), jpeg)
    if is_image_sequence(head):
        raise MediaError(_AMBIGUOUS)
    if is_heic(head):
        require("heic", "Reading HEIC")
        from pillow_heif import HeifImageFile

        return Opened(HeifImageFile(io.BytesIO(content)), 1)  # Its decoder turns it upright.
    content, exif, _ = strip_png(content) if head.startswith(b"\x89PNG") else Stripped(content)
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    if not _is_one_picture(image):
        raise MediaError(_AMBIGUOUS)
    return Opened(image, orientation(exif or image.info.get("exif", b"")))


def _is_one_picture(image: Image.Image) -> bool:
    """A TIFF may follow its picture with previews, but may not lead with one."""
    if image.format != "TIFF":
        return getattr(image, "n_frames", 1) == 1
    for page in range(_MAX_TIFF_PAGES):
        try:
            image.seek(page)
        except EOFError:
            image.seek(0)
            return True
        if bool(image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1) != bool(page):
            break
    return False


def _check_size(image: Image.Image) -> None:
    limit = MAX_JPEG_PIXELS if image.format in ("JPEG", "MPO") else MAX_PIXELS
    pixels = image.width * image.height
    if pixels > limit:
        raise LimitError(f"the photo is {pixels / 1e6:.0f} MP; the limit is {limit // 10**6} MP")
    if not pixels:
        raise MediaError("the photo has no pixels")
