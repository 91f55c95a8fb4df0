"""Typed settings for each kind of run, and the presets."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from unspoof.errors import UnspoofError
from unspoof.inference.spec import Crop, Plane

VITS = {
    f"vit-{name[0]}": f"vit_{name}_patch14_reg4_dinov2.lvd142m"
    for name in ("small", "base", "large")
}
_SIZES = ("size", "local_size")


class RunConfig(BaseModel):
    """What every run needs."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    backbone: str
    weights: str = "hub"  # "hub", "random", or a local file or folder of timm weights.
    size: int = Field(ge=28)
    seed: int = Field(0, ge=0)
    epochs: int = Field(10, ge=1)
    epoch_images: int | None = Field(None, ge=1)  # None: as many as there are train rows.
    batch_size: int = Field(16, ge=1)  # For each device.
    lr: float = Field(gt=0)
    head_lr: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.04, ge=0)
    warmup: float = Field(0.1, gt=0, lt=1)
    clip_norm: float | None = Field(3.0, gt=0)
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: int = Field(1, ge=1)
    nodes: int = Field(1, ge=1)
    precision: Literal["auto", "fp32", "fp16", "bf16"] = "auto"
    workers: int | None = Field(None, ge=0)
    checkpoint_seconds: float = Field(120, ge=0)
    tensorboard: bool = False  # Each step's loss and rates, in the run's tensorboard/ folder.

    @field_validator(
        "accelerator", "precision", "augment", "views", mode="before", check_fields=False
    )
    @classmethod
    def _in_any_case(cls, word: object) -> object:
        return word.strip().lower() if isinstance(word, str) else word


class FinderConfig(RunConfig):
    backbone: str = "tf_mobilenetv3_small_minimal_100.in1k"
    size: int = Field(160, ge=64, multiple_of=32)
    epoch_images: int | None = Field(30_000, ge=1)
    batch_size: int = Field(32, ge=1)
    lr: float = Field(1.5e-3, gt=0)
    head_lr: float = Field(4e-3, gt=0)
    weight_decay: float = Field(0.02, ge=0)


class LandmarkConfig(FinderConfig):
    size: int = Field(96, ge=64, multiple_of=32)


class FaceConfig(RunConfig):
    """Runs that look at crops around faces."""

    backbone: str = VITS["vit-s"]
    size: int = Field(168, ge=28)
    crop_scale: float = Field(5.0, ge=1)
    crop_aspect: float | None = Field(None, ge=1)  # The longest shape of a crop that is capped.
    working_side: int = Field(480, ge=64)
    thorough_finder: bool = True
    gates: bool = True  # False for cropped data: no quality gates, and boxes are trusted.
    drop_path: float = Field(0.0, ge=0, lt=1)
    # False in runs of format 1, which gave every backbone ImageNet's mean and std and no norm_pre.
    as_pretrained: bool = True

    @field_validator("backbone")
    @classmethod
    def _full_name(cls, name: str) -> str:
        return VITS.get(name.lower(), name)

    @property
    def crop(self) -> Crop:
        return Crop(
            size=self.size,
            scale=self.crop_scale,
            max_aspect=self.crop_aspect,
            working_side=self.working_side,
            thorough_finder=self.thorough_finder,
            planes=getattr(self, "planes", ()),
            precropped=not self.gates,
        )

    @model_validator(mode="before")
    @classmethod
    def _default_sizes_in_whole_patches(cls, settings: dict[str, Any]) -> dict[str, Any]:
        patch, fields = _patch_size(str(settings.get("backbone"))), cls.model_fields
        sizes = {key: round(fields[key].default / patch) * patch for key in _SIZES if key in fields}
        return sizes | settings

    @model_validator(mode="after")
    def _whole_patches(self) -> Self:
        patch = _patch_size(self.backbone)
        for key in _SIZES if self.as_pretrained else ():
            if rest := (size := getattr(self, key, 0)) % patch:
                near = f"{size - rest} or {size - rest + patch}"
                raise ValueError(f"{key} must be a multiple of {patch}, such as {near}")
        return self


def _patch_size(backbone: str) -> int:
    """A transformer would drop the pixels past its last whole patch."""
    return int(found[1]) if (found := re.search(r"patch(\d+)", backbone)) else 1


class PretrainConfig(FaceConfig):
    lr: float = Field(1e-5, gt=0)
    head_lr: float = Field(5e-4, gt=0)
    batch_size: int = Field(16, ge=2)
    drop_path: float = Field(0.1, ge=0, lt=1)
    local_crops: int = Field(4, ge=0)
    local_size: int = Field(70, ge=28)
    views: Literal["mild", "dino"] = "mild"
    prototypes: int = Field(4096, ge=2)
    head_width: int = Field(2048, ge=1)
    head_only: float = Field(0.2, ge=0, lt=1)  # Share of the steps with the backbone held still.
    student_temperature: float = Field(0.1, gt=0)
    teacher_temperature: float = Field(0.04, gt=0)
    teacher_momentum: float = Field(0.996, ge=0, le=1)
    centre_momentum: float = Field(0.9, ge=0, le=1)
    collapse_patience: int = Field(50, ge=1)


class TrainConfig(FaceConfig):
    init: str | None = None  # A model to continue from: `api.train` fills in its shape.
    graph: str | None = None  # A model whose graph to fit the heads on, in place of a backbone.
    epochs: int = Field(0, ge=0)  # Of fine-tuning. With none, the backbone stays frozen.
    batch_size: int = Field(12, ge=1)
    lr: float = Field(8e-6, gt=0)
    head_lr: float = Field(2e-5, gt=0)
    planes: tuple[Plane, ...] = ()
    taps: int = Field(3, ge=1)  # How many evenly spaced depths of a ViT feed the head.
    families: bool = True  # A head for each family of attacks, or else one for all.
    probe_images: int = Field(24_000, ge=0)  # For fitting the heads on the frozen backbone.
    augment: Literal["wide", "camera", "harsh", "paper", "rand", "none"] = "wide"
    simulate: float = Field(0.6, ge=0, le=1)  # Share of attacks that are made from live photos.
    close_attacks: float = Field(0.4, ge=0, le=1)  # Of those: sharp, close prints and screens.
    masks: float = Field(0.3, ge=0, le=1)  # Of those: paper masks.
    filters: float = Field(0.1, ge=0, le=1)  # Of those: negatives and sketches.
    large_screens: float = Field(0.0, ge=0, le=1)  # Of the rest: a whole frame on a screen.
    rooms: float = Field(0.0, ge=0, le=1)  # Share of labelled photos that get another background.
    closest_attack: float = Field(2.2, ge=1)  # The tightest crop of a real attack, in faces.
    tight_crops: float = Field(
        0.1, ge=0, le=1
    )  # Share of each label that is cut close to the face.
    balance: bool = True
    faces: str | None = None  # The face finder's manifest, from which to learn what is no face.
    frozen_statistics: bool = False  # Batch normalisation keeps its pre-trained statistics.
    dropout: float = Field(0.1, ge=0, lt=1)
    focal_gamma: float = Field(0.0, ge=0)
    label_smoothing: float = Field(0.02, ge=0, lt=1)
    average: float = Field(0.25, ge=0, le=1)  # Span of the weight average, as a share of the run.
    dev_images: int = Field(1000, ge=2)  # Measured after each epoch.
    rounds: int = Field(0, ge=0)  # Noisy-student rounds.
    teacher: str | None = None  # A model; without one, round 0 trains the first teacher.
    confidence: float = Field(0.8, ge=0.5, lt=1)
    unlabelled_ratio: float = Field(3.0, gt=0)
    most_repeats: int = Field(4, ge=1)
    glance: int | None = Field(None, ge=28)  # The size of a first look, which settles plain faces.
    glance_margin: float = Field(1.8, gt=0)  # How plain, in standard errors of its logits.
    glance_images: int = Field(16_000, ge=16)
    quantize: bool = True
    target_apcer: float | None = Field(None, gt=0, lt=1)
    target_bpcer: float | None = Field(None, gt=0, lt=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.target_apcer and self.target_bpcer:
            raise ValueError("set target_apcer or target_bpcer, not both")
        if not (self.epochs or self.probe_images or self.graph) or (
            self.rounds and not self.epochs
        ):
            raise ValueError("with probe_images=0 or with rounds, set epochs to 1 or more")
        if self.close_attacks + self.masks + self.filters > 1 + 1e-9:
            raise ValueError("close_attacks, masks and filters are shares, and add up to over 1")
        if self.graph and (self.epochs or self.init):
            raise ValueError("a graph stays as it is: leave out epochs and init, or use init alone")
        if self.teacher and not self.rounds:
            raise ValueError("a teacher needs rounds of 1 or more")
        return self


# The values of the settings that a run saved in format 1 lacks.
_FORMAT_1_CROP: dict[str, Any] = {"crop_aspect": 4 / 3}
ONE_HEAD = _FORMAT_1_CROP | {"families": False, "closest_attack": 1.1}
ONE_HEAD |= {"close_attacks": 0, "masks": 0, "filters": 0, "tight_crops": 0}
FINE_TUNED = ONE_HEAD | {"crop_scale": 4, "epochs": 5, "probe_images": 3600}

# Each preset lists only how it differs from its class's defaults.
PRESETS: dict[str, tuple[type[RunConfig], dict[str, Any]]] = {
    "default": (TrainConfig, {}),
    "paper": (
        TrainConfig,
        FINE_TUNED
        | {"size": 266, "epochs": 300, "batch_size": 4, "lr": 1e-3, "head_lr": 1e-3}
        | {"weight_decay": 0, "warmup": 0.3, "clip_norm": None, "precision": "fp16"}
        | {"taps": 1, "probe_images": 0, "augment": "paper", "simulate": 0, "balance": False}
        | {"dropout": 0, "focal_gamma": 2, "label_smoothing": 0, "average": 0},
    ),
    "noisy-student": (
        TrainConfig,
        FINE_TUNED
        | {"backbone": "efficientnet_b2.ra_in1k", "size": 260, "batch_size": 16, "lr": 3e-4}
        | {"probe_images": 0, "head_lr": 1e-3, "quantize": False}
        | {"weight_decay": 1e-5, "augment": "rand", "simulate": 0, "dropout": 0.3}
        | {"drop_path": 0.2, "label_smoothing": 0.1, "rounds": 3},
    ),
    "fast": (
        TrainConfig,
        {"glance": 98, "glance_margin": 1.5, "working_side": 240, "thorough_finder": False},
    ),
    "tiny": (
        TrainConfig,
        FINE_TUNED
        | {"backbone": "mobilenetv4_conv_small.e2400_r224_in1k", "size": 128, "batch_size": 32}
        | {"working_side": 240, "thorough_finder": False, "epochs": 8, "lr": 3e-5, "head_lr": 1e-4}
        | {"frozen_statistics": True, "augment": "harsh", "rooms": 0.65}
        | {"simulate": 0.25, "large_screens": 0.45, "average": 0.5}
        | {"label_smoothing": 0.05, "dropout": 0.2}
        | {"rounds": 1, "teacher": "default", "unlabelled_ratio": 0.125},
    ),
    "face-finder": (FinderConfig, {}),
    "landmarks": (LandmarkConfig, {}),
}

Config = TypeVar("Config", bound=RunConfig)


def build_config(kind: type[Config], settings: Mapping[str, Any]) -> Config:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise UnspoofError(f"bad settings: {_describe_invalid(error)}") from None


def _describe_invalid(error: ValidationError) -> str:
    """Pydantic's complaints on one line."""
    causes = []
    for item in error.errors():
        key = ".".join(map(str, item["loc"]))
        if item["type"] == "extra_forbidden":
            causes.append(f"unknown key '{key}'")
        else:
            cause = item["msg"].removeprefix("Value error, ")
            causes.append(f"{key}: {cause}" if key else cause)
    return "; ".join(causes)


def preset_config(preset: str, settings: Mapping[str, Any]) -> RunConfig:
    if preset not in PRESETS:
        raise UnspoofError(f"unknown preset '{preset}': choose from {', '.join(PRESETS)}")
    kind, differences = PRESETS[preset]
    return build_config(kind, {**differences, **settings})


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """A run's saved settings, with any that it predates at the values that it ran with."""
    if "crop_aspect" in saved or not {"crop_scale", "checkpoint_seconds", "nodes"} <= saved.keys():
        return saved
    return (ONE_HEAD if "taps" in saved else _FORMAT_1_CROP) | {"as_pretrained": False} | saved


def read_settings(file: Path | None, pairs: Sequence[str] = ()) -> dict[str, Any]:
    """Settings from a TOML or JSON file, overridden by `key=value` pairs."""
    settings: dict[str, Any] = {}
    if file:
        parse = json.loads if file.suffix.lower() == ".json" else tomllib.loads
        try:
            settings = upgraded(dict(parse(file.read_text(encoding="utf-8-sig"))))
        except (ValueError, TypeError) as error:
            raise UnspoofError(f"{file}: {error}") from None
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise UnspoofError(f"a setting is key=value, not '{pair}'")
        key = key.replace("-", "_")
        if key == "planes":
            settings[key] = text.replace(",", " ").split()
        else:
            settings[key] = None if text.lower() == "null" else text
    return settings
