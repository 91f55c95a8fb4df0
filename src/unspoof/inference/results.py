"""What a check returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unspoof.geometry import Box, Pose
from unspoof.inference.alignment import FaceCrop

Verdict = Literal["live", "attack", "undecided", "error"]
AttackType = Literal["screen", "print", "mask", "artwork"]
# The eyes, the nose's tip and the mouth's corners, each pair from the left of the upright face.
Landmarks = tuple[tuple[float, float], ...]

HINTS = {
    "no_face": "Face the camera, with your whole face in view.",
    "too_small": "Move closer.",
    "too_close": "Move back, so that your head and shoulders show.",
    "cut_off": "Move to the middle, so that your whole face shows.",
    "too_dark": "Add more light on your face.",
    "washed_out": "Move out of the glare, or turn the light down.",
    "blurred": "Hold still, and wipe the lens.",
    "no_colour": "Use a colour camera, with no filter.",
    "uncertain": "Try again in even light, facing the camera.",
    "no_score": "The model gave no usable score. Try again.",
    "too_few_live_frames": "Keep your face in view for the whole video.",
    "too_many_faces": "Try again with fewer faces in view.",
    "frozen": "The picture does not change. Use a live camera.",
    "settling": "Hold still for a moment.",
    "not_frontal": "Look straight at the camera.",
    "move_further": "Move your head a little further.",
    "move_slowly": "Move your head more slowly.",
    "wrong_move": "Wait for each prompt, and move only as it asks.",
    "too_slow": "Follow each prompt within a few seconds.",
    "face_changed": "Stay in view, alone, and move smoothly.",
    "face_lost": "Keep your face in view until the end.",
}


@dataclass(frozen=True)
class HeatMap:
    """Each patch's share of a face's logit over `region`. Below zero speaks for attack."""

    region: Box
    evidence: NDArray[np.float32]


@dataclass(frozen=True)
class Judgement:
    """A verdict, P(live), and why it is undecided. Truthy only when live."""

    verdict: Verdict
    score: float | None = None
    reason: str | None = None
    attack_type: AttackType | None = field(default=None, kw_only=True)

    def __bool__(self) -> bool:
        return self.verdict == "live"

    @property
    def hint(self) -> str | None:
        """What the person can do about `reason`."""
        return HINTS.get(self.reason or "")

    def to_dict(self) -> dict[str, Any]:
        names = "verdict", "score", "reason", "hint", "attack_type"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class Face(Judgement):
    box: Box
    landmarks: Landmarks | None = None
    pose: Pose | None = None
    track: int | None = None  # In a stream: the same number for as long as it is the same face.
    heat_map: HeatMap | None = field(default=None, repr=False, compare=False)
    crop: FaceCrop | None = field(default=None, repr=False, compare=False)  # If it is live.

    def without_pixels(self) -> "Face":
        return replace(self, heat_map=None, crop=None)

    def to_dict(self) -> dict[str, Any]:
        track = {} if self.track is None else {"track": self.track}
        geometry = {
            "landmarks": self.landmarks and [list(point) for point in self.landmarks],
            "pose": self.pose and self.pose._asdict(),
        }
        return {"box": list(self.box), **super().to_dict(), **geometry, **track}


@dataclass(frozen=True, kw_only=True)
class Result(Judgement):
    """The answer for a photo, a video or one of its frames. `live` vouches for `faces[0]` alone."""

    source: str | None = None
    model: str | None = None  # Its name and a short hash.
    faces: tuple[Face, ...] = ()
    time: float | None = None  # Seconds into a video of the frame that `faces` describes.
    frames: tuple["Result", ...] = field(default=(), repr=False)
    best_frame: Image.Image | None = field(default=None, repr=False, compare=False)
    picture: Image.Image | None = field(default=None, repr=False, compare=False)

    @property
    def deciding_face(self) -> int | None:
        """The index in `faces` of the face that gave the verdict."""
        return deciding_face(self.faces) if self.faces else None

    def aligned_face(self, size: int = 112) -> Image.Image | None:
        """The face that `live` vouches for, aligned as ArcFace expects. None unless live."""
        crop = self.faces[0].crop if self and self.faces else None
        return crop.aligned(size) if crop else None

    def to_dict(self) -> dict[str, Any]:
        """The object that `check --json` prints. It holds no pixels."""
        return {"source": self.source, "model": self.model, **self._judged()} | (
            {"frames": [frame._judged() for frame in self.frames]} if self.frames else {}
        )

    def _judged(self) -> dict[str, Any]:
        time = {} if self.time is None else {"time": self.time}
        faces = [face.to_dict() for face in self.faces]
        return {**super().to_dict(), "faces": faces, "deciding_face": self.deciding_face, **time}


def deciding_face(faces: Sequence[Face]) -> int:
    """An image is an attack if any face is. Otherwise its largest face decides."""
    return next((index for index, face in enumerate(faces) if face.verdict == "attack"), 0)
