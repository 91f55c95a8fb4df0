"""What a request may ask for, in its query, its form or its JSON. Anything else is refused."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException

from unspoof.inference.predictor import Faces
from unspoof.inference.temporal.session import DEFAULT_PROMPTS

Given = TypeVar("Given", bound=Struct)
Pairs = Iterable[tuple[str, Any]]

_FLAGS = {"yes": True, "on": True, "no": False, "off": False}


class Area(Struct):
    """DeepFace's `facial_area`, whose other keys are passed over."""

    x: float
    y: float
    w: float
    h: float


class Nothing(Struct, forbid_unknown_fields=True):
    pass


class CheckOptions(Nothing):
    box: Annotated[
        str | tuple[float, float, float, float] | Area | None,
        Meta(description="x,y,w,h: judge that face alone."),
    ] = None
    faces: Annotated[Faces | None, Meta(description="`largest` judges that face alone.")] = None
    threshold: Annotated[
        float | None, Meta(description="The lowest live score, from the service's own up to 1.")
    ] = None
    aligned_face: Annotated[bool, Meta(description="Add the live face, 112 pixels square.")] = False
    best_frame: Annotated[bool, Meta(description="Add a live video's best frame.")] = False
    explain: Annotated[bool, Meta(description="Add `heat_map`, a picture of the evidence.")] = False
    evidence: Annotated[bool, Meta(description="Add each face's heat map as numbers.")] = False
    preview: Annotated[bool, Meta(description="Add the picture that `faces` describes.")] = False


class CheckBody(CheckOptions, kw_only=True):
    image: Annotated[str, Meta(description="A photo or video, as base64 or a data URL.")]


class SessionOptions(Nothing):
    prompts: Annotated[int, Meta(description="Head movements. 0 asks only for a steady look.")] = (
        DEFAULT_PROMPTS
    )


def from_pairs(kind: type[Given], pairs: Pairs) -> Given:
    """From a query's or a form's fields, whose values are text."""
    values: dict[str, Any] = {}
    flags = {field.name for field in msgspec.structs.fields(kind) if field.default is False}
    for name, value in pairs:
        if name in values:
            raise HTTPException(422, f"the parameter {name[:40]!r} is given twice")
        values[name] = _FLAGS.get(str(value).lower(), value) if name in flags else value
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise _refusal(kind, error) from None


def from_json(kind: type[Given], body: bytes) -> Given:
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except msgspec.ValidationError as error:
        raise _refusal(kind, error) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise HTTPException(400, "the body is not valid JSON") from None


def changed(options: Struct, kind: type[Struct]) -> Pairs:
    """Those of `kind`'s fields that are not at their defaults."""
    fields = msgspec.structs.fields(kind)
    values = ((field, getattr(options, field.name)) for field in fields)
    return [(field.name, msgspec.to_builtins(v)) for field, v in values if v != field.default]


def _refusal(kind: type[Struct], error: msgspec.ValidationError) -> HTTPException:
    cause, _, place = str(error).rpartition(" - at `$.")
    if not cause and "unknown field" in place:
        name, known = place.partition("`")[2][:-1][:40], ", ".join(kind.__struct_fields__) or "none"
        return HTTPException(422, f"unknown parameter {name!r}: this route takes {known}")
    cause = cause.replace("Expected `bool`, got `str`", "it is true or false")
    return HTTPException(422, f"{place[:-1]}: {cause[:100]}" if cause else place[:100])
