"""The same scene, however it is stored."""

import io
import struct
import threading
import zlib

import av
import numpy as np
import pillow_heif
import pytest
from helpers import encoded, heic, portrait, replay, side_by_side
from PIL import Image, ImageFile, PngImagePlugin

from unspoof import LimitError, MediaError, UnspoofError
from unspoof.media.images import load_photo
from unspoof.media.pillow_settings import own_settings

Turn = Image.Transpose
# What a camera stores, for each EXIF orientation.
STORED = {2: Turn.FLIP_LEFT_RIGHT, 3: Turn.ROTATE_180, 4: Turn.FLIP_TOP_BOTTOM, 5: Turn.TRANSPOSE}
STORED |= {6: Turn.ROTATE_90, 7: Turn.TRANSVERSE, 8: Turn.ROTATE_270}


def png16(image):
    codec = av.CodecContext.create("png", "w")
    codec.width, codec.height, codec.pix_fmt = *image.size, "rgb48be"
    return bytes(codec.encode(av.VideoFrame.from_image(image).reformat(format="rgb48be"))[0])


def noted_png(image):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 1_200_000, zip=True)
    content = encoded(image, "PNG", pnginfo=notes)
    return content.replace(b"com.adobe", b"bad.check")


def odd_exif(image):
    """Turned, with a resolution that is stored as text."""
    tags = struct.pack("<HHHIIHHI4sI", 2, 274, 3, 1, 6, 282, 2, 3, b"72\0\0", 0)
    return encoded(image.rotate(90, expand=True), exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)


FORMS = {
    "no end marker": lambda image: encoded(image)[:-2],
    "short JFIF": lambda image: b"\xff\xd8\xff\xe0\0\x06JFIF" + encoded(image)[2:],
    "odd EXIF": odd_exif,
    "broken EXIF": lambda image: encoded(image, "WEBP", exif=b"garbagegarbage"),
    "long notes": noted_png,
    "XMP orientation": lambda image: encoded(image, xmp=b'<a tiff:Orientation="6"/>'),
    "overshooting floats": lambda image: np.asarray(image) / 254 - 0.001,
    "bytes in uint16": lambda image: np.asarray(image, np.uint16),
    "progressive": lambda image: encoded(image, progressive=True),
    "cmyk": lambda image: encoded(image.convert("CMYK")),
    "multi-picture": lambda image: encoded(
        image, "MPO", save_all=True, append_images=[image.rotate(90)]
    ),
    "alpha": lambda image: encoded(image.convert("RGBA"), "PNG"),
    "palette": lambda image: encoded(image.quantize(256), "PNG"),
    "16-bit": png16,
    "webp": lambda image: encoded(image, "WEBP"),
    "avif": lambda image: encoded(image, "AVIF", speed=10),
    "heic": heic,
    "tiff": lambda image: encoded(image, "TIFF", quality=None),
    "bmp": lambda image: encoded(image, "BMP"),
    "12 MP": lambda image: encoded(image.resize((4000, 3000))),
    "48 MP": lambda image: encoded(image.resize((8000, 6000), Image.Resampling.BILINEAR)),
    "array": np.asarray,
    "unit floats": lambda image: np.asarray(image) / 255,
    "byte floats": lambda image: np.asarray(image, np.float32),
    "16-bit array": lambda image: np.asarray(image).astype(np.uint16) * 257,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scene", [portrait, replay])
def test_every_form_gets_the_same_verdict_and_box(checker, scene, form):
    expected, result = checker.check(scene()), checker.check(FORMS[form](scene()))
    assert result.verdict == expected.verdict != "undecided"
    zoom = {"12 MP": 6.25, "48 MP": 12.5}.get(form, 1)
    assert result.faces[0].box.iou(expected.faces[0].box.scaled(zoom)) > 0.9


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientations_come_out_upright(format, orientation):
    upright = portrait().reduce(4)
    stored = upright.transpose(STORED[orientation])
    exif = stored.getexif()
    exif[0x0112] = orientation
    options = {"quality": None} if format == "TIFF" else {}
    content = (
        heic(stored, exif=exif.tobytes())
        if format == "HEIC"
        else encoded(stored, format, exif=exif, **options)
    )
    assert np.abs(np.asarray(load_photo(content).image, int) - np.asarray(upright)).mean() < 8


def test_names_do_not_matter(checker, tmp_path):
    for name in ("my photo.PNG", "фото 写真.mp4", "noextension"):
        (tmp_path / name).write_bytes(encoded(portrait()))
        assert checker.check(tmp_path / name).verdict == "live"


def test_bgr_is_explicit(checker):
    rgb = np.asarray(portrait())
    assert checker.check(rgb[..., ::-1], bgr=True) == checker.check(rgb)
    with pytest.raises(UnspoofError, match="arrays only"):
        checker.check(portrait(), bgr=True)


def test_a_callers_image_is_left_as_it_was():
    image = Image.open(io.BytesIO(encoded(portrait().resize((2560, 1920)))))
    assert load_photo(image).scale == 0.25
    assert image.size == (2560, 1920)


def test_a_face_under_transparent_pixels_is_not_seen(checker):
    hidden = portrait().convert("RGBA")
    hidden.putalpha(0)
    assert checker.check(encoded(hidden, "PNG")).reason == "no_face"


def test_sixteen_bit_grey_keeps_its_levels():
    grey = np.asarray(portrait().convert("L"))
    content = encoded(Image.fromarray(grey.astype(np.uint16) * 257), "PNG")
    assert np.array_equal(np.asarray(load_photo(content).image)[..., 0], grey)


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        (b"", "empty"),
        (b"plain text", "not a photo"),
        (encoded(portrait(), "GIF"), "not a photo"),
        (encoded(portrait())[:-3000], "cut off"),
        (encoded(portrait(), "PNG")[:-3000], "cut off"),
        ("no/such.jpg", "no such file"),
        (None, "not NoneType"),
        (np.zeros((3, 48, 64), np.uint8), r"shape \(height, width, 3\)"),
        (np.zeros((0, 0, 3), np.uint8), "shape"),
        (np.full((48, 64, 3), -1.5), "must lie in"),
        (np.full((48, 64, 3), np.nan), "must lie in"),
        (np.zeros((48, 64, 3), bool), "bool"),
        (np.full((48, 64, 3), 1023, np.uint16), "10, 12 or 16 bits"),
        (encoded(portrait())[:-300], "cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(checker, photo, cause):
    with pytest.raises(MediaError, match=cause):
        checker.check(photo)


@pytest.mark.parametrize("side", [9000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(checker, side):
    png = bytearray(encoded(Image.new("RGB", (8, 8)), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(LimitError, match="limit"):
        checker.check(png)


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (30_000, 2)])
def test_odd_sizes_hold_no_face(checker, size):
    assert checker.check(Image.new("RGB", size, "tan")).reason == "no_face"


def test_damaged_files_give_a_verdict_or_a_media_error():
    rng, small = np.random.default_rng(0), portrait().reduce(10)
    for form in ("progressive", "alpha", "webp", "avif", "heic", "tiff", "bmp"):
        for _ in range(25):
            content = np.frombuffer(FORMS[form](small), np.uint8).copy()
            content[rng.integers(0, 400, 3)] = rng.integers(0, 256, 3)
            try:
                assert load_photo(content.tobytes()).image.mode == "RGB"
            except MediaError as error:
                assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("format", "options"),
    [("PNG", {}), ("PNG", {"default_image": True}), ("WEBP", {}), ("AVIF", {}), ("TIFF", {})],
)
def test_a_file_with_hidden_frames_is_refused(format, options):
    first, second = portrait().reduce(8), replay().reduce(8)
    first.save(file := io.BytesIO(), format, save_all=True, append_images=[second], **options)
    with pytest.raises(MediaError, match="animated or has several pages"):
        load_photo(file.getvalue())


def test_a_thumbnail_is_never_decoded_in_the_photos_place():
    stripes = np.zeros((256, 256, 3), np.uint8)
    stripes[::2] = 255
    heif = pillow_heif.from_pillow(Image.fromarray(stripes))
    heif.save(file := io.BytesIO(), thumbnails=[64], quality=90)
    expected = load_photo(file.getvalue(), None).image.reduce(4)
    assert load_photo(file.getvalue(), 64).image.tobytes() == expected.tobytes()


def test_a_second_picture_under_transparent_pixels_is_refused():
    both, alpha = side_by_side(portrait(), replay()), Image.new("L", (1280, 480))
    alpha.paste(255, (0, 0, 640, 480))
    both.putalpha(alpha)
    with pytest.raises(MediaError, match="hides a picture"):
        load_photo(encoded(both, "PNG"))


@pytest.mark.parametrize("form", ["progressive", "alpha", "webp", "tiff", "bmp"])
def test_the_hosts_pillow_settings_change_nothing(checker, form, monkeypatch):
    content = FORMS[form](portrait())
    expected = checker.check(content, (240, 100, 170, 200))
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert checker.check(content, (240, 100, 170, 200)) == expected
    with pytest.raises(MediaError):
        checker.check(content[:-3000])
    assert ImageFile.LOAD_TRUNCATED_IMAGES is True and type(Image.MAX_IMAGE_PIXELS) is int


def test_the_hosts_own_threads_keep_its_settings_during_a_decode(monkeypatch):
    content, sizes = encoded(portrait())[:-3000], []
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    host = threading.Thread(
        target=lambda: sizes.append(Image.open(io.BytesIO(content)).copy().size)
    )
    with own_settings(10**6):
        host.start()
        host.join()
    assert sizes == [(640, 480)]
