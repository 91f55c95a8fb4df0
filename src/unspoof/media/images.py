"""The one decoder: any photo to upright RGB, no larger than the job needs."""

import base64
import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageStat

from unspoof.errors import MediaError, UnspoofError
from unspoof.geometry import Box
from unspoof.media.arrays import from_array
from unspoof.media.opening import Opened, open_jpeg, open_photo
from unspoof.media.sources import Encoded

Photo = Encoded | Image.Image | NDArray[Any]

WORKING_SIDE = 480
_TURN = Image.Transpose
_UPRIGHT = {2: _TURN.FLIP_LEFT_RIGHT, 3: _TURN.ROTATE_180, 4: _TURN.FLIP_TOP_BOTTOM}
_UPRIGHT |= {5: _TURN.TRANSPOSE, 6: _TURN.ROTATE_270, 7: _TURN.TRANSVERSE, 8: _TURN.ROTATE_90}
_JPEG_END = b"\xff\xd9"
# Peak bytes a decoded pixel, measured on each format's costliest mode and rounded up.
_PIXEL_BYTES = {"JPEG": 12, "PNG": 13, "BMP": 13, "WEBP": 17, "HEIF": 13}
_MAX_PIXEL_BYTES = 21  # For the other formats, and for HEIF of more than 8 bits.


@dataclass(frozen=True)
class Frame:
    """An upright RGB image, and its size as a fraction of the original's."""

    image: Image.Image
    scale: float = 1.0


def load_photo(photo: Photo, side: int | None = WORKING_SIDE, *, bgr: bool = False) -> Frame:
    """Decode a photo, shrinking it while its shorter side stays at least `side`."""
    if bgr and not isinstance(photo, np.ndarray):
        raise UnspoofError("bgr=True is for arrays only: files and PIL images name their colours")
    with open_photo(from_array(photo, bgr) if isinstance(photo, np.ndarray) else photo) as opened:
        shorter = min(opened.image.size)
        image = _to_rgb(_decode(opened, side))
        if side and (factor := min(image.size) // side) > 1:
            image = image.reduce(factor)
        return Frame(upright(image, opened.orientation), min(image.size) / shorter)


def load_plane(photo: Photo) -> Image.Image:
    """Decode a depth or infrared image as one float channel, keeping all of its bits."""
    if isinstance(photo, np.ndarray):
        if photo.ndim != 2 or not photo.size or not np.isfinite(photo).all():
            raise MediaError("a depth or infrared array must be finite, of shape (height, width)")
        return Image.fromarray(photo.astype(np.float32))
    with open_photo(photo) as opened:
        return upright(_decode(opened, None), opened.orientation).convert("F")


def decoding_bytes(content: bytes, side: int) -> int:
    """An upper bound on the memory that `load_photo` takes, from the header alone."""
    with open_photo(content) as (image, _, jpeg):
        whole = image.width * image.height
        coefficients = 2 * len(image.getbands()) * whole if jpeg and jpeg.in_scans else 0
        if jpeg:
            image.draft(None, (side, side))
        deep = image.format == "HEIF" and image.info["bit_depth"] > 8
        each = _MAX_PIXEL_BYTES if deep else _PIXEL_BYTES.get(image.format or "", _MAX_PIXEL_BYTES)
        return 2 * len(content) + coefficients + each * image.width * image.height


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """Apply an EXIF orientation."""
    if orientation not in _UPRIGHT:
        return image
    image = image.transpose(_UPRIGHT[orientation])
    image.info.pop("exif", None)
    return image


def cut_out(image: Image.Image, box: Box) -> Image.Image:
    """The pixels of a whole-numbered box inside the image. `crop` obeys the host's size limit."""
    return image.resize((int(box.w), int(box.h)), Image.Resampling.NEAREST, box.corners)


def plain_jpeg(image: Image.Image, quality: int) -> bytes:
    """The pixels alone, with no metadata."""
    Image.fromarray(np.asarray(image)).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def data_url(image: Image.Image) -> str:
    """For a page or a JSON answer."""
    return "data:image/jpeg;base64," + base64.b64encode(plain_jpeg(image, 88)).decode()


def _decode(opened: Opened, side: int | None) -> Image.Image:
    if not opened.jpeg:
        opened.image.load()
        return opened.image
    try:
        return _decode_jpeg(opened.image, side)
    except OSError:
        # If only the end marker is missing, what stands in its place changes no pixel.
        first, second = (
            _decode_jpeg(open_jpeg(opened.jpeg.content + filler + _JPEG_END), side)
            for filler in (b"", b"\xa5\x3c" * 64)
        )
        if first.tobytes() != second.tobytes():
            raise
        return first


def _decode_jpeg(image: Image.Image, side: int | None) -> Image.Image:
    # For JPEG alone: in other formats a draft may be a thumbnail, which can show anything.
    if side:
        image.draft(None, (side, side))
    image.load()
    return image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        image = from_array(np.asarray(image), bgr=False)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):  # Viewers ignore a broken profile too.
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    if image.has_transparency_data:
        return _on_white(image if image.mode == "RGBA" else image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _on_white(rgba: Image.Image) -> Image.Image:
    """What a viewer shows. A recogniser may drop the alpha, so it must hide no second picture."""
    sample = rgba.resize((64, 64), Image.Resampling.NEAREST)
    alpha = sample.getchannel("A")
    veiled = ImageStat.Stat(sample, alpha.point([255 * (level < 224) for level in range(256)]))
    if alpha.getbbox() and veiled.count[0] > 64 * 64 / 4 and max(veiled.stddev[:3]) > 16:
        raise MediaError("the photo hides a picture under transparent pixels: save it as a JPEG")
    image = Image.new("RGB", rgba.size, "white")
    image.paste(rgba, mask=rgba)
    return image
