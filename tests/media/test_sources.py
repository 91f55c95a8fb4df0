import base64
import io
import json
import tempfile

import pytest
from helpers import encoded, handheld, portrait, write_video

from unspoof import LimitError, MediaError
from unspoof.media import sources

PHOTO = encoded(portrait())
DIGITS = base64.b64encode(PHOTO).decode()


class Pipe:
    """As a socket reads: a little at a time, and never again."""

    def __init__(self, content):
        self._content = io.BytesIO(content)

    def read(self, size):
        return self._content.read(min(size, 5000))


class Upload:
    async def read(self, size=-1):
        return PHOTO


def spooled(content):
    file = tempfile.SpooledTemporaryFile(100)  # noqa: SIM115
    file.write(content)
    return file


FORMS = [
    io.BytesIO,
    Pipe,
    spooled,
    lambda content: "data:image/jpeg;base64," + base64.b64encode(content).decode(),
    lambda content: (
        "DATA:video/webm;codecs=vp8,opus;BASE64," + base64.encodebytes(content).decode()
    ),
    lambda content: "data:;base64," + base64.urlsafe_b64encode(content).decode().rstrip("="),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_answer_of_the_bytes(checker, form, tmp_path):
    video = write_video(tmp_path / "v.mp4", handheld(portrait(), 6)).read_bytes()
    for content in (PHOTO, video):
        assert checker.check(form(content)) == checker.check(content)
    assert checker.stream().update(form(PHOTO)) == checker.stream().update(PHOTO)


def test_a_file_object_is_named_and_left_as_it_was(checker, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(PHOTO)
    with path.open("rb") as file:
        assert checker.check(file) == checker.check(path)
        assert file.read() == PHOTO


def test_what_cannot_be_read_is_refused_by_name_and_never_echoed(checker):
    (closed := io.BytesIO(PHOTO)).close()
    cases = {
        "a URL": "https://user:secret@example.invalid/a.jpg",
        "that is a URL": "S3://bucket/secret.jpg",
        "if that is base64": DIGITS,
        "damaged": f"data:image/jpeg;base64,{DIGITS[:999]}!{DIGITS[999:]}",
        "must be in base64": "data:image/jpeg," + DIGITS,
        "empty": "data:image/jpeg;base64,",
        "as text": io.StringIO(DIGITS),
        "asynchronous": Upload(),
        "closed file": closed,
    }
    for cause, result in zip(cases, checker.check_many(cases.values()), strict=True):
        answer = json.dumps(result.to_dict())
        assert result.verdict == "error" and cause in result.reason
        assert len(answer) < 400 and "secret" not in answer


@pytest.mark.parametrize("form", [Pipe, FORMS[3]])
def test_what_is_held_in_memory_has_a_limit(checker, form, monkeypatch):
    monkeypatch.setattr(sources, "MAX_HELD_BYTES", len(PHOTO) // 2)
    with pytest.raises(LimitError):
        checker.check(form(PHOTO))


def test_bare_base64_is_decoded_and_a_url_is_not():
    assert sources.from_base64(DIGITS) == PHOTO
    with pytest.raises(MediaError, match="URL"):
        sources.from_base64("http://example.invalid/a.jpg")


def test_deepfaces_boxes_are_taken(checker):
    x, y, w, h = checker.check(PHOTO).faces[0].box
    area = {"y": y, "x": x, "w": w, "h": h, "left_eye": None}
    for box in (area, {"face": None, "facial_area": area}, f"{x}, {y},{w},{h}"):
        assert checker.check(PHOTO, box) == checker.check(PHOTO, (x, y, w, h))
