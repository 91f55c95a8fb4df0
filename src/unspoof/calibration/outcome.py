"""What an adaptation changed on held-out photos, and whether that makes it better."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from unspoof.calibration.diagnosis import Diagnosis
from unspoof.calibration.folds import HeldOut
from unspoof.calibration.gates import MovedGate
from unspoof.calibration.photos import Photo
from unspoof.inference.predictor import Faces
from unspoof.inference.spec import ModelSpec

# In the share of attacks accepted. Drawn ones lie far nearer to the threshold than real ones.
_MAX_RISE, MAX_DRAWN_RISE = 0.01, 0.03


@dataclass(frozen=True)
class Errors:
    """Drawn attacks are counted apart, and by their score alone."""

    attacks: int
    attacks_accepted: int
    live: int
    live_rejected: int
    drawn: int = 0
    drawn_accepted: int = 0


@dataclass(frozen=True)
class Change:
    """A held-out photo whose answer went from wrong to right, or the other way."""

    path: str
    live: bool
    fixed: bool
    scene: int


@dataclass(frozen=True)
class Adaptation:
    """`before` and `after` are counted on held-out photos, and are None where all are too alike.

    `folder` is None where no model was written. `conclusion` says why it is `recommended`, or not.
    """

    folder: Path | None
    before: Errors | None
    after: Errors | None
    notes: list[str]
    recommended: bool
    conclusion: str
    diagnosis: Diagnosis
    changes: list[Change]
    gates: list[MovedGate]


def compare(
    held: HeldOut, base: ModelSpec, spec: ModelSpec, faces: Faces
) -> tuple[Errors | None, Errors | None, list[Change]]:
    if not held.before:
        return None, None, []
    old, new = _accepted(held.before, base, faces), _accepted(held.after, spec, faces)
    changes = [
        Change(photo.sample.path, photo.live, now == photo.live, scene)
        for photo, scene, was, now in zip(held.before, held.scenes, old, new, strict=True)
        if was != now and not photo.origin
    ]
    return _errors(held.before, old), _errors(held.before, new), changes


def _accepted(photos: Sequence[Photo], spec: ModelSpec, faces: Faces) -> list[bool]:
    return [
        photo.passes_by_score(spec) if photo.origin else bool(photo.judged(spec, faces))
        for photo in photos
    ]


def _errors(photos: Sequence[Photo], accepted: Sequence[bool]) -> Errors:
    kinds = ["drawn" if p.origin else "live" if p.live else "attack" for p in photos]
    total, passed = Counter(kinds), Counter(compress(kinds, accepted))
    rejected = total["live"] - passed["live"]
    return Errors(
        total["attack"], passed["attack"], total["live"], rejected, total["drawn"], passed["drawn"]
    )


def objection(before: Errors | None, after: Errors | None, live_only: bool) -> str | None:
    """Why the new model should not replace its parent, if there is a reason."""
    if before is None or after is None:
        return "the photos are too alike to tell whether it helps: add other scenes"
    more_attacks = after.attacks_accepted - before.attacks_accepted
    more_live = after.live_rejected - before.live_rejected
    if more_attacks > _MAX_RISE * after.attacks:
        return "it accepts more attacks"
    if after.drawn_accepted - before.drawn_accepted > MAX_DRAWN_RISE * after.drawn:
        return "it accepts more of the drawn attacks"
    if not (after.attacks or after.drawn):
        return "no attack could be held out to test it with"
    if live_only and 2 * after.live_rejected > before.live_rejected:
        return "it does not halve the rejections"
    if more_attacks / max(after.attacks, 1) + more_live / max(after.live, 1) >= 0:
        return "it is no better on these photos"
    return None


def chance_of_luck(changes: Sequence[Change]) -> float:
    """A one-sided sign test over scenes, since the photos of one scene stand or fall together."""
    gains: Counter[int] = Counter()
    for change in changes:
        gains[change.scene] += 1 if change.fixed else -1
    better, changed = sum(gain > 0 for gain in gains.values()), sum(map(bool, gains.values()))
    return float(sum(math.comb(changed, n) for n in range(better, changed + 1)) / 2**changed)
