"""Why live photos are turned away, and what to do about each cause."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from unspoof.calibration.photos import Photo
from unspoof.inference.predictor import Faces
from unspoof.inference.results import Result
from unspoof.inference.spec import ModelSpec

_MAY_MOVE = "adapt moves this gate if the photos show that to be safe."
_ADVICE = {
    "score": "The model doubts these faces. That is what adapt refits.",
    "another_face": "Take posters and screens out of view, or use --faces largest.",
    "too_many_faces": "Point the camera away from the crowd, or use --faces largest.",
    "no_face": "Aim and light the camera so that whole faces show, and stand people closer.",
    "too_dark": f"Add light on the face. {_MAY_MOVE}",
    "too_small": f"Stand people closer, or raise the resolution. {_MAY_MOVE}",
    "blurred": f"Focus and wipe the lens, and add light. {_MAY_MOVE}",
    "too_close": "Move the camera back, and send whole frames: a screen's edge must have room.",
    "cut_off": "Aim the camera so that faces are in the middle.",
    "washed_out": "Lower the exposure, or take the glare off the face.",
    "no_colour": f"Use a colour camera, in whiter light. {_MAY_MOVE}",
    "no_score": "The model gave no usable score: check its folder.",
}


@dataclass(frozen=True)
class Cause:
    """`reason` is a gate's reason code, `another_face` or `score`."""

    reason: str
    count: int
    advice: str


@dataclass(frozen=True)
class Diagnosis:
    """What the parent model makes of all the photos. The commonest cause comes first."""

    live: int
    causes: list[Cause]
    attacks: int
    attacks_accepted: int

    @property
    def live_rejected(self) -> int:
        return sum(cause.count for cause in self.causes)

    def __str__(self) -> str:
        attacks = f", and accepts {self.attacks_accepted} of {self.attacks} attacks"
        rejects = f"The model turns away {self.live_rejected} of {self.live} live photos"
        return f"{rejects}{attacks if self.attacks else ''}."


def diagnose(photos: Sequence[Photo], spec: ModelSpec, faces: Faces) -> Diagnosis:
    live = [photo.judged(spec, faces) for photo in photos if photo.live]
    attacks = [bool(photo.judged(spec, faces)) for photo in photos if not photo.live]
    counts = Counter(cause_of(result) for result in live if not result).most_common()
    causes = [Cause(reason, count, _ADVICE[reason]) for reason, count in counts]
    return Diagnosis(len(live), causes, len(attacks), sum(attacks))


def cause_of(rejection: Result) -> str:
    if rejection.deciding_face:
        return "another_face"
    return "score" if rejection.reason in (None, "uncertain") else str(rejection.reason)
