"""The JSON half of a model folder."""

import json
import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from unspoof.errors import UnspoofError, describe_invalid
from unspoof.files import atomic

FORMAT_VERSION = 1
SPEC_FILE = "model.json"
GRAPH_FILE = "model.onnx"
SHIPPED = Path(__file__).parent / "models"
SHIPPED_NAMES = ("default", "fast")

Plane = Literal["depth", "ir"]
Share = Annotated[float, Field(ge=0, le=1)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Crop(Part):
    size: int = Field(gt=0)  # Side of the graph's input.
    scale: float = Field(gt=0)  # Side of the crop over the longer side of the face.
    working_side: int = Field(gt=0)  # Photos are shrunk while their shorter side stays above this.
    thorough_finder: bool
    planes: tuple[Plane, ...] = ()
    precropped: bool = False  # Where no face is found, the whole photo is taken to be one.


class Head(Part):
    """A linear function of the embedding."""

    weights: tuple[float, ...] = Field(repr=False)
    bias: float


class Calibration(Part):
    scale: float = Field(default=1.0, gt=0)
    offset: float = 0.0

    def probability(self, logit: float) -> float:
        return sigmoid(self.scale * logit + self.offset)


class Gates(Part):
    """Limits on the capture. `quality.py` defines each measure."""

    least_face_pixels: float = 40
    most_frame_share: float = 0.5
    least_visible: float = 0.75
    least_brightness: float = 32
    most_clipped: float = 0.6
    least_contrast: float = 6
    least_sharpness: float = 0.22
    least_colour: float = 0.6


class Thresholds(Part):
    """Scores from `live` up are live, those below `attack` are attacks, the rest undecided."""

    live: Share
    attack: Share
    rule: str

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.attack > self.live:
            raise ValueError("the attack threshold is above the live one")
        return self


class Curve(Part):
    """Errors by verdict on held-out photos, at rising live thresholds."""

    live_photos: int
    attack_photos: int
    thresholds: tuple[Share, ...] = Field(repr=False)
    apcer: tuple[Share, ...] = Field(repr=False)
    bpcer: tuple[Share, ...] = Field(repr=False)


class ModelSpec(Part):
    format_version: int = FORMAT_VERSION
    crop: Crop
    gates: Gates | None
    calibration: Calibration
    thresholds: Thresholds
    training: dict[str, Any]
    curve: Curve | None = None
    head: Head
    face_head: Head | None = None  # Below zero: what the finder found is not a human face.

    @classmethod
    def read(cls, folder: Path) -> Self:
        file = folder / SPEC_FILE
        try:
            fields = json.loads(file.read_text(encoding="utf-8-sig"))
            if (version := fields["format_version"]) != FORMAT_VERSION:
                raise UnspoofError(
                    f"{file} has format {version}, and this unspoof reads {FORMAT_VERSION}: "
                    "upgrade unspoof"
                )
            return cls.model_validate(fields)
        except ValidationError as error:
            raise UnspoofError(f"{file}: {describe_invalid(error)}") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UnspoofError(f"{file} is not a model description ({error})") from None

    def write(self, folder: Path) -> None:
        lines = [f"  {json.dumps(key)}: {json.dumps(v)}" for key, v in self.model_dump().items()]
        with atomic(folder / SPEC_FILE) as scratch:
            scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def find_model(model: str | os.PathLike[str]) -> Path:
    """The folder for a shipped model's name or a path."""
    if model in SHIPPED_NAMES:
        return SHIPPED / model
    if not (Path(model) / SPEC_FILE).is_file():
        raise UnspoofError(
            f"{model} is not a model: give {', '.join(SHIPPED_NAMES)} or a folder with {SPEC_FILE}"
        )
    return Path(model)


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))
