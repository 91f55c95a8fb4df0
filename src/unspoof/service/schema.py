"""The shapes that the OpenAPI document describes."""

from typing import Any

from pydantic import BaseModel, Field

from unspoof.inference.results import HINTS, AttackType, Verdict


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


class Face(Judgement):
    box: tuple[int, int, int, int] = Field(description="x, y, w, h after EXIF rotation.")
    landmarks: list[tuple[float, float]] | None = Field(description="Eyes, nose, mouth corners.")
    pose: Pose | None


class Frame(Judgement):
    faces: list[Face] = Field(description="Largest first. `live` vouches for the first alone.")
    time: float | None = Field(None, description="Videos only: seconds to the frame described.")


class Answer(Frame):
    source: str | None = Field(description="The upload's file name.")
    frames: list[Frame] | None = Field(None, description="Videos only: each sampled frame.")
    heat_map: str | None = Field(None, description="With `explain`: a JPEG data URL.")


_REFUSALS = {
    400: "A broken upload",
    401: "A missing or wrong API key",
    408: "An upload that stalls",
    413: "Past a limit on bytes, pixels or length",
    415: "Not multipart, or a format whose extra is not installed",
    422: "No `file` field, or media that cannot be read",
    503: "Busy: try again",
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Answer, "description": text}
    for status, text in {200: "A verdict", **_REFUSALS}.items()
}
_FILE = {"file": {"type": "string", "format": "binary", "description": "A photo or a video."}}
_FORM = {"type": "object", "required": ["file"], "properties": _FILE}
REQUEST = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}}
