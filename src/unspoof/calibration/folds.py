"""Judging each photo by heads that were fitted without its scene."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from unspoof.calibration.heads import embeddings, fit_heads, rescored
from unspoof.calibration.logistic import Doubles
from unspoof.calibration.photos import Photo
from unspoof.calibration.statistics import Statistics
from unspoof.inference.spec import Gates, ModelSpec
from unspoof.inference.verdicts import judge_faces

_FOLDS = 4
# Cosines between embeddings.
_SAME_SCENE = 0.9
_COPY = 0.99

Groups = NDArray[np.intp]


@dataclass(frozen=True)
class HeldOut:
    """The same photos under the parent and under the new heads, with the scene of each."""

    before: list[Photo]
    after: list[Photo]
    scenes: list[int]
    cut: bool  # Whether one scene was cut into parts, which then vouch for each other.

    def under(self, gates: Gates | None) -> "HeldOut":
        """With other gates on the `after` side."""
        return replace(self, after=[photo.under(gates) for photo in self.after])


def scene_groups(embeddings: Doubles, clips: Sequence[str]) -> Groups:
    """The same number for photos joined by a chain of near-identical frames, or by a clip."""
    unit = _unit(embeddings)
    names, groups = np.array(clips), np.arange(len(unit))
    for start in range(0, len(unit), 256):
        for index, likeness in enumerate(unit[start : start + 256] @ unit.T, start):
            joined = (likeness >= _SAME_SCENE) | ((names == names[index]) & (names != ""))
            groups[np.isin(groups, groups[joined])] = groups[index]
    return groups


def cross_validate(photos: Sequence[Photo], base: ModelSpec, statistics: Statistics) -> HeldOut:
    """A drawn attack is held out with the photo that it shows. One with no face needs no fit."""
    real = [photo for photo in photos if photo.subject and not photo.origin]
    scenes = scene_groups(embeddings(real), [photo.clip for photo in real])
    parts = _parts(real, scenes, base)
    place = {photo: index for index, photo in enumerate(real)}
    fitted = [photo for photo in photos if photo.subject]
    rows = [place[photo.origin or photo] for photo in fitted]
    live = np.array([photo.live for photo in real])[rows]
    groups = parts[rows]
    before: list[Photo] = []
    after: list[Photo] = []
    for own in (live, ~live):
        # One label's scenes at a time, largest first, dealt round the folds.
        dealt = [group for group, _ in Counter(groups[own].tolist()).most_common()]
        for fold in range(min(len(dealt), _FOLDS)):
            held = np.isin(groups, dealt[fold::_FOLDS])
            if set(live[~held]) == set(live):
                spec = fit_heads(list(compress(fitted, ~held)), base, statistics)
                before += (tested := list(compress(fitted, held & own)))
                after += rescored(tested, spec)
    numbers = [int(scenes[place[photo.origin or photo]]) for photo in before]
    measured = {photo.live for photo in before if not photo.origin}
    faceless = [photo for photo in photos if not photo.subject and photo.live in measured]
    cut = len(set(parts)) > len(set(scenes))
    return HeldOut(before + faceless, after + faceless, numbers + [-1] * len(faceless), cut)


def _parts(photos: Sequence[Photo], scenes: Groups, base: ModelSpec) -> Groups:
    """The scenes, with any that holds most of a label's photos or errors cut into stretches.

    Held out whole, it would leave nothing to learn from. Copies of one photo are never cut.
    """
    live = np.array([photo.live for photo in photos])
    wrong = live != [bool(judge_faces([p.subject], base)) for p in photos if p.subject]
    unit, parts = _unit(embeddings(photos)), scenes.copy()
    for own in (live, ~live):
        for scene in np.unique(scenes[own]):
            inside = own & (scenes == scene)
            most = 2 * inside.sum() > own.sum() or 2 * wrong[inside].sum() > wrong[own].sum()
            if most and (unit[inside] @ unit[inside][0]).min() < _COPY:
                for stretch in np.array_split(np.flatnonzero(inside), _FOLDS):
                    parts[stretch] = parts.max() + 1
    return parts


def _unit(vectors: Doubles) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
