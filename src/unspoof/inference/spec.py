"""The JSON half of a model folder."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from unspoof.errors import UnspoofError
from unspoof.file_names import FINDER_FILE, GRAPH_FILE, LANDMARKS_FILE, SPEC_FILE
from unspoof.files import atomic
from unspoof.inference.results import AttackType

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "models"
SHIPPED_NAMES = ("default", "fast", "tiny")

Plane = Literal["depth", "ir"]
Share = Annotated[float, Meta(ge=0, le=1)]
Pixels = Annotated[int, Meta(gt=0)]
Factor = Annotated[float, Meta(gt=0)]


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Checked as it is read. msgspec loads a tenth of a second sooner than pydantic."""


class Crop(Part, frozen=True):
    size: Pixels  # Side of the graph's input.
    scale: Factor  # Side of the crop over the longer side of the face.
    working_side: Pixels  # Photos are shrunk while their shorter side stays above this.
    thorough_finder: bool
    planes: tuple[Plane, ...] = ()
    max_aspect: Factor | None = None  # The longest shape to which a small photo may cap the crop.
    precropped: bool = False  # Where no face is found, the whole photo is taken to be one.


class Head(Part, frozen=True):
    """A linear function of the embedding."""

    weights: tuple[float, ...]
    bias: float
    attack_type: AttackType | None = None  # What it tells from a live face, if it is one kind.


class Estimate(Part, frozen=True):
    """One head's logit as a glance estimates it. From `low` to `high` it is too close to call."""

    weights: tuple[float, ...]
    bias: float
    low: float
    high: float


class Glance(Part, frozen=True):
    """A first look at a smaller crop, through the same graph."""

    size: Pixels
    estimates: tuple[Estimate, ...]  # One for each head, and last for any face head.
    centre: tuple[float, ...]  # The mean of its embeddings.


class Calibration(Part, frozen=True):
    scale: Factor = 1.0
    offset: float = 0.0

    def probability(self, logit: float) -> float:
        return sigmoid(self.scale * logit + self.offset)

    def logit(self, probability: float) -> float:
        share = min(max(probability, 1e-12), 1 - 1e-12)
        return (math.log(share / (1 - share)) - self.offset) / self.scale


class Gates(Part, frozen=True):
    """Limits on the capture. `quality.py` defines each measure."""

    least_face_pixels: float = 40
    most_frame_share: float = 0.5
    least_visible: float = 0.65
    least_brightness: float = 16
    most_clipped: float = 0.6
    least_contrast: float = 3
    least_sharpness: float = 0.22
    least_colour: float = 0.6
    least_hues: float = 1.0


class Thresholds(Part, frozen=True):
    """Scores from `live` up are live, those below `attack` are attacks, the rest undecided."""

    live: Share
    attack: Share
    rule: str

    def __post_init__(self) -> None:
        if self.attack > self.live:
            raise ValueError("the attack threshold is above the live one")


class Curve(Part, frozen=True):
    """Errors by verdict on held-out photos, at rising live thresholds."""

    live_photos: int
    attack_photos: int
    thresholds: tuple[Share, ...]
    apcer: tuple[Share, ...]
    bpcer: tuple[Share, ...]


class ModelSpec(Part, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    crop: Crop
    gates: Gates | None
    calibration: Calibration
    thresholds: Thresholds
    training: dict[str, Any]
    curve: Curve | None = None
    heads: Annotated[tuple[Head, ...], Meta(min_length=1)]  # The lowest logit decides.
    face_head: Head | None = None  # Below zero: what the finder found is not a human face.
    glance: Glance | None = None

    def __post_init__(self) -> None:
        if self.glance and len(self.glance.estimates) != len(self.heads) + bool(self.face_head):
            raise ValueError("the glance does not have one estimate for each head")

    @property
    def live_logit(self) -> float:
        return self.calibration.logit(self.thresholds.live)

    @classmethod
    def read(cls, folder: Path) -> Self:
        file = folder / SPEC_FILE
        try:
            stored = msgspec.json.decode(file.read_text(encoding="utf-8-sig"))
            if (version := stored["format_version"]) == 1:
                stored = _from_format_1(stored)
            elif version != FORMAT_VERSION:
                raise UnspoofError(
                    f"{file} has format {version}, and this unspoof reads up to {FORMAT_VERSION}: "
                    "upgrade unspoof"
                )
            return msgspec.convert(stored, cls)
        except (OSError, ValueError, KeyError, TypeError, msgspec.DecodeError) as error:
            raise UnspoofError(f"{file} is not a model description ({error})") from None

    def to_bytes(self) -> bytes:
        lines = [
            f"  {json.dumps(key)}: {json.dumps(v)}" for key, v in msgspec.to_builtins(self).items()
        ]
        return ("{\n" + ",\n".join(lines) + "\n}\n").encode()

    def write(self, folder: Path) -> None:
        with atomic(folder / SPEC_FILE) as scratch:
            scratch.write_bytes(self.to_bytes())


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one head, and capped its crop at 4:3."""
    crop, heads = stored["crop"] | {"max_aspect": 4 / 3}, [stored.pop("head")]
    return stored | {"format_version": FORMAT_VERSION, "crop": crop, "heads": heads}


def find_model(model: str | os.PathLike[str]) -> Path:
    """The folder for a shipped model's name or a path."""
    if model in SHIPPED_NAMES:
        return SHIPPED / model
    if not (Path(model) / SPEC_FILE).is_file():
        raise UnspoofError(
            f"{model} is not a model: give {', '.join(SHIPPED_NAMES)} or a folder with {SPEC_FILE}"
        )
    return Path(model)


def model_file(folder: Path, name: str) -> Path:
    """A model's own copy of a file that all models otherwise share."""
    if (folder / name).exists():
        return folder / name
    if name == GRAPH_FILE:  # Heads fit one graph alone, so only a shipped model may borrow one.
        return (SHIPPED / "default" if folder == SHIPPED / "fast" else folder) / name
    return SHIPPED / name


def model_digest(folder: Path, unwritten: ModelSpec | None = None) -> str:
    """A hash of every file that a check reads. `unwritten` is a description yet to be saved."""
    digest = hashlib.sha256(
        unwritten.to_bytes() if unwritten else (folder / SPEC_FILE).read_bytes()
    )
    for name in (GRAPH_FILE, FINDER_FILE, LANDMARKS_FILE):
        digest.update(model_file(folder, name).read_bytes())
    return digest.hexdigest()


def sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))
