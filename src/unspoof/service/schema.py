"""The shapes that the OpenAPI document describes."""

from typing import Any, Literal

import msgspec
from pydantic import BaseModel, Field

from unspoof.inference.results import HINTS, AttackType, Verdict
from unspoof.inference.temporal.challenge import Prompt
from unspoof.service.parameters import CheckBody, CheckOptions, SessionOptions

PRIVATE = {"Cache-Control": "no-store"}


class Judgement(BaseModel):
    verdict: Verdict
    score: float | None = Field(description="P(live), or null where no face was scored.")
    reason: str | None = Field(description=f"An error's cause, or one of: {', '.join(HINTS)}.")
    hint: str | None = Field(description="What the person can do about the reason.")
    attack_type: AttackType | None = Field(description="What an attack looks like.")


class Pose(BaseModel):
    yaw: float = Field(description="Degrees, positive with the nose to the image's right.")
    pitch: float = Field(description="Positive with the nose up.")
    roll: float = Field(description="Positive clockwise.")


class Evidence(BaseModel):
    region: tuple[int, int, int, int] = Field(description="The box that the patches cover.")
    patches: list[list[float]] = Field(description="By row. Below zero speaks for an attack.")


class Face(Judgement):
    box: tuple[int, int, int, int] = Field(description="x, y, w, h after EXIF rotation.")
    landmarks: list[tuple[float, float]] | None = Field(description="Eyes, nose, mouth corners.")
    pose: Pose | None
    evidence: Evidence | None = Field(None, description="With `evidence`.")


class Frame(Judgement):
    faces: list[Face] = Field(description="Largest first. `live` vouches for the first alone.")
    deciding_face: int | None = Field(description="Which of `faces` gave the verdict.")
    time: float | None = Field(None, description="Videos only: seconds to the frame described.")


class Preview(BaseModel):
    image: str = Field(description="A JPEG data URL, upright and perhaps shrunk.")
    size: tuple[int, int] = Field(description="The width and height that boxes refer to.")


class Answer(Frame):
    source: str | None = Field(description="The upload's file name.")
    model: str = Field(description="The model's name and a short hash.")
    frames: list[Frame] | None = Field(None, description="Videos only: each sampled frame.")
    aligned_face: str | None = Field(None, description="If asked for, and live: a data URL.")
    best_frame: str | None = Field(None, description="If asked for, of a live video: a data URL.")
    heat_map: str | None = Field(None, description="With `explain`: a JPEG data URL.")
    preview: Preview | None = Field(None, description="With `preview`.")


class NewSession(BaseModel):
    id: str = Field(description="For your backend to read the result by.")
    token: str = Field(description="Lets a browser send this session's frames, and no more.")
    expires_at: str = Field(description="UTC, in ISO 8601.")
    url: str = Field(description="A ready capture page, and what the widget takes.")


class Step(BaseModel):
    prompt: Prompt | None = Field(description="Left and right are the person's own.")
    hint: str | None = Field(description="A sentence on light or framing.")
    reason: str | None = Field(description="The hint's code.")
    progress: float = Field(description="From 0 to 1.")
    done: bool


class SessionResult(Judgement):
    status: Literal["created", "in_progress", "done"]
    verdict: Verdict | None = Field(description="Null until done.")  # type: ignore[assignment]
    reason: str | None = Field(description="Why it is not live.")
    model: str
    reference_image: str | None = Field(description="If live: a frontal frame, as a data URL.")
    aligned_face: str | None = Field(description="If live: that face, 112 pixels square.")
    audit_images: list[str] = Field(description="Up to four frames from across the session.")


class FrameRefusal(BaseModel):
    reason: str


class Refusal(FrameRefusal):
    verdict: Literal["error"]
    model: str


def _responses(answer: Any, refusal: Any, causes: dict[int, str]) -> dict[int, dict[str, Any]]:
    refusals = {code: {"model": refusal, "description": text} for code, text in causes.items()}
    return ({200: {"model": answer}} if answer else {}) | dict(sorted(refusals.items()))


def _fields(kind: type) -> dict[str, Any]:
    """JSON Schema, less the box's rarer forms, whose definitions the document would lack."""
    fields: dict[str, Any] = msgspec.json.schema(kind)["$defs"][kind.__name__]
    if box := fields["properties"].get("box"):
        fields["properties"]["box"] = {"type": "string", "description": box["description"]}
    return fields


def _body(schemas: dict[str, Any], required: bool = True) -> dict[str, Any]:
    content = {kind: {"schema": schema} for kind, schema in schemas.items()}
    return {"requestBody": {"required": required, "content": content}}


_BINARY = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "required": ["file"], "properties": {"file": _BINARY}}
_QUERY = [
    {"name": name, "in": "query", "description": field.pop("description"), "schema": field}
    for name, field in _fields(CheckOptions)["properties"].items()
]
_KEYED = {401: "A missing or wrong API key", 503: "Busy: try again"}
_GONE = {404: "No such session, or it has expired"}

CHECK: dict[str, Any] = {
    "responses": _responses(
        Answer,
        Refusal,
        _KEYED
        | {
            400: "A broken upload",
            408: "An upload that stalls",
            413: "Past a limit on bytes, pixels or length",
            415: "A format whose extra is not installed",
            422: "An unknown or bad parameter, or media that cannot be read",
        },
    ),
    "openapi_extra": {"parameters": _QUERY}
    | _body(
        {
            "multipart/form-data": _FORM,
            "application/octet-stream": _BINARY,
            "application/json": _fields(CheckBody),
        }
    ),
}
CREATE: dict[str, Any] = {
    "responses": _responses(
        NewSession, Refusal, _KEYED | {422: "A bad parameter", 501: "Workers with no store"}
    ),
    "openapi_extra": _body({"application/json": _fields(SessionOptions)}, required=False),
}
FRAMES: dict[str, Any] = {
    "responses": _responses(
        Step,
        FrameRefusal,
        _KEYED
        | _GONE
        | {
            401: "A missing or wrong token",
            409: "The session is finished",
            410: "The session has had all of its frames",
            413: "A frame that is too large",
            415: "Not a JPEG",
            422: "A frame that cannot be read",
            429: "Skipped, as another frame is being judged",
        },
    ),
    "openapi_extra": _body({"image/jpeg": _BINARY}),
}
_STORED = _KEYED | _GONE | {422: "An unknown parameter"}
READ: dict[str, Any] = {"responses": _responses(SessionResult, Refusal, _STORED)}
DELETE: dict[str, Any] = {"responses": _responses(None, Refusal, _STORED), "status_code": 204}
