"""The one decoder: any photo to upright RGB, no larger than the job needs."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, UnidentifiedImageError

from unspoof.errors import LimitError, MediaError, UnspoofError, require
from unspoof.media.formats import is_heic
from unspoof.media.sources import (
    ENCODED_TYPES,
    Encoded,
    limit_bytes,
    open_encoded,
    read_head,
)

Photo = Encoded | Image.Image | NDArray[Any]

MAX_BYTES = 200_000_000
MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 210_000_000  # JPEG alone can be decoded at an eighth of its size.
WORKING_SIDE = 480
_FORMATS = ("PNG", "BMP", "WEBP", "TIFF", "AVIF")


@dataclass(frozen=True)
class Frame:
    """An upright RGB image, and its size as a fraction of the original's."""

    image: Image.Image
    scale: float = 1.0


def load_photo(photo: Photo, side: int | None = WORKING_SIDE, *, bgr: bool = False) -> Frame:
    """Decode a photo, shrinking it while its shorter side stays at least `side`."""
    if bgr and not isinstance(photo, np.ndarray):
        raise UnspoofError("bgr=True is for arrays only: files and PIL images name their colours")
    with _opened(_from_array(photo, bgr) if isinstance(photo, np.ndarray) else photo) as image:
        shorter = min(image.size)
        owned = image is not photo
        if side and owned:
            image.draft(None, (side, side))
        image.load()
        if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
            image = ImageOps.exif_transpose(image)
        image = _to_rgb(image)
        if side and (factor := min(image.size) // side) > 1:
            image = image.reduce(factor)
        return Frame(image, min(image.size) / shorter)


def load_plane(photo: Photo) -> Image.Image:
    """Decode a depth or infrared image as one float channel, keeping all of its bits."""
    if isinstance(photo, np.ndarray):
        if photo.ndim != 2 or not photo.size or not np.isfinite(photo).all():
            raise MediaError("a depth or infrared array must be finite, of shape (height, width)")
        return Image.fromarray(photo.astype(np.float32))
    with _opened(photo) as image:
        return ImageOps.exif_transpose(image).convert("F")


def data_url(image: Image.Image) -> str:
    """The pixels alone, with no metadata, as a JPEG for a page or a JSON answer."""
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(image)).save(buffer, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


@contextmanager
def _opened(photo: Encoded | Image.Image) -> Iterator[Image.Image]:
    """Open without decoding. A decoder's failure inside the block becomes a `MediaError`."""
    try:
        if isinstance(photo, Image.Image):
            yield _within_limits(photo)
        elif isinstance(photo, ENCODED_TYPES):
            with open_encoded(photo) as stream:
                yield _within_limits(_open_stream(stream))
        else:
            raise MediaError(
                f"expected a path, bytes, a PIL image or an array, not {type(photo).__name__}"
            )
    except UnspoofError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise LimitError(f"the photo is past the limit of {MAX_PIXELS // 10**6} MP") from error
    except UnidentifiedImageError:
        raise MediaError("not a photo or video in a supported format") from None
    except Exception as error:  # Decoders report damage with many types of exception.
        cause = " ".join(str(error).split())
        raise MediaError(f"the photo is damaged or cut off ({cause})") from error


def _open_stream(stream: IO[bytes]) -> Image.Image:
    head = read_head(stream)
    limit_bytes(stream, MAX_BYTES, "photo")
    if head.startswith(b"\xff\xd8\xff"):
        # Image.open would refuse a 200 MP phone photo under its process-wide limit.
        return JpegImagePlugin.JpegImageFile(stream)
    if is_heic(head):
        require("heic", "Reading HEIC")
        from pillow_heif import HeifImageFile

        return HeifImageFile(stream)
    return Image.open(stream, formats=_FORMATS)


def _within_limits(image: Image.Image) -> Image.Image:
    most = MAX_JPEG_PIXELS if image.format in ("JPEG", "MPO") else MAX_PIXELS
    pixels = image.width * image.height
    if pixels > most:
        raise LimitError(f"the photo is {pixels / 1e6:.0f} MP; the limit is {most // 10**6} MP")
    if not pixels:
        raise MediaError("the photo has no pixels")
    return image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = _from_array(np.asarray(image), bgr=False)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        srgb = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
        assert converted is not None
        return converted
    if image.has_transparency_data:
        # Judge what a viewer shows, not what hides under transparent pixels.
        rgba = image.convert("RGBA")
        image = Image.new("RGB", rgba.size, "white")
        image.paste(rgba, mask=rgba)
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: NDArray[Any], bgr: bool) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise MediaError(f"an array must have shape (height, width, 3), not {array.shape}")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise LimitError(f"the array is past the limit of {MAX_PIXELS // 10**6} MP")
    array = _to_bytes(array)
    if bgr and array.ndim == 3:
        array = array[..., [2, 1, 0, 3][: array.shape[2]]]
    return Image.fromarray(array)


def _to_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return np.asarray(array >> 8, np.uint8)
    if array.dtype.kind not in "iuf":
        raise MediaError(f"pixels of type {array.dtype} are not supported: pass uint8")
    low, high = array.min(), array.max()
    if not 0 <= low <= high <= 255:
        raise MediaError(
            f"{array.dtype} pixels must lie in 0-1 or 0-255, but these span {low:g} to {high:g}"
        )
    unit_range = array.dtype.kind == "f" and high <= 1
    return np.asarray(np.rint(array * 255 if unit_range else array), np.uint8)
