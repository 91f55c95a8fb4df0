"""Opening a quality gate as far as a camera needs, where the score alone then stops attacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import structs

from unspoof.calibration.drawn import Limit
from unspoof.calibration.heads import rescored
from unspoof.calibration.photos import Photo
from unspoof.inference.spec import Gates, ModelSpec

# By reason code: the measure, and the share of its usual limit that the gate must keep.
_MOVABLE = {
    "too_small": ("face_pixels", 0.6),
    "too_dark": ("brightness", 0.375),
    "no_colour": ("hues", 0.4),
    "blurred": ("sharpness", 0.5),
}
_MARGINS = 0.55, 0.9  # Times the poorest photo's measure, since the next ones may be poorer.
_TRIALS = 45
_MAX_ACCEPTED = 0.2  # Drawn attacks are harder than real ones, and some pass in any light.

# From live photos, so many attacks at a limit.
Draw = Callable[[Sequence[Photo], int, Limit], list[Photo]]


@dataclass(frozen=True)
class MovedGate:
    name: str
    before: float
    after: float

    def __str__(self) -> str:
        return f"The gate {self.name} moves from {self.before:g} to {self.after:g}."


def open_gates(
    held_out: Sequence[Photo], spec: ModelSpec, draw: Draw, notes: list[str]
) -> tuple[Gates | None, list[MovedGate]]:
    """The new gates. A note says why each that stops a live photo, and might move, stays."""
    if (gates := spec.gates) is None:
        return None, []
    moved = []
    for reason, (measure, floor) in _MOVABLE.items():
        old = getattr(gates, name := f"least_{measure}")
        stopped = {
            photo: value
            for photo in held_out
            if not photo.origin
            and (face := photo.subject)
            and (value := getattr(face.quality, measure)) < old
        }
        if not (live := [value for photo, value in stopped.items() if photo.live]):
            continue
        lowest = floor * getattr(Gates(), name)
        for value in dict.fromkeys(float(f"{max(m * min(live), lowest):.3g}") for m in _MARGINS):
            freed = [photo for photo, own in stopped.items() if own >= value]
            if not (doubt := _doubt(freed, Limit(measure, value), spec, draw)):
                gates = structs.replace(gates, **{name: value})
                moved.append(MovedGate(name, old, value))
                break
        else:
            notes.append(f"The {reason} gate stays, as {doubt}.")
    return gates, moved


def _doubt(freed: Sequence[Photo], limit: Limit, spec: ModelSpec, draw: Draw) -> str | None:
    """Why the gate should not let these photos through, if there is a reason."""
    if not (live := [photo for photo in freed if photo.live]):
        return "its photos are past the lowest limit that it may have"
    if 2 * sum(photo.passes_by_score(spec) for photo in live) < len(live):
        return "most of its photos would still be turned away by their score"
    if any(photo.passes_by_score(spec) for photo in freed if not photo.live):
        return "it stops an attack that the score does not"
    accepted = [photo.passes_by_score(spec) for photo in rescored(draw(live, _TRIALS, limit), spec)]
    if not accepted:
        return "no attack can be drawn for this model to test it with"
    if sum(accepted) > _MAX_ACCEPTED * len(accepted):
        return f"the score let in {sum(accepted)} of {len(accepted)} attacks drawn that poor"
    return None
