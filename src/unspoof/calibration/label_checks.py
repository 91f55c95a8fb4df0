"""Signs that a user's photos are in the wrong folders."""

from collections.abc import Sequence

import numpy as np

from unspoof.errors import UnspoofError
from unspoof.inference.spec import ModelSpec
from unspoof.inference.verdicts import Prediction

_SAME_PHOTO = 0.97  # Cosine between the embeddings of a photo and a resaved copy.
_MIN_ORDERED = 0.5  # The share of pairs in which the live photo scores higher.
_SURE = 0.9
_NOISE = 0.5  # In logits, between two photos of one scene.
_PLAIN_ATTACK = 0.1
_MAX_NAMED = 10


def check_labels(faces: Sequence[tuple[str, bool, Prediction]], spec: ModelSpec) -> list[str]:
    """Refuse folders that look swapped or overlap, and return notes on photos that seem misfiled.

    Each face comes with its file, and whether that is labelled live.
    """
    paths, live = [path for path, _, _ in faces], np.array([live for _, live, _ in faces])
    unit = np.array([face.embedding / np.linalg.norm(face.embedding) for _, _, face in faces])
    logits = np.array([face.logit for _, _, face in faces])
    lives, attacks = np.flatnonzero(live), np.flatnonzero(~live)
    for some in np.array_split(lives, len(lives) // 256 + 1):
        likeness = unit[some] @ unit[attacks].T
        if likeness.max() >= _SAME_PHOTO:
            one, other = np.unravel_index(likeness.argmax(), likeness.shape)
            raise UnspoofError(
                f"{paths[some[one]]} and {paths[attacks[other]]} are the same photo, "
                "labelled both live and attack: keep each photo in one folder"
            )
    ordered = np.searchsorted(np.sort(logits[attacks]), logits[lives]).mean() / len(attacks)
    if ordered < _MIN_ORDERED:
        raise UnspoofError(
            "live and attack look swapped, as the attacks score higher than the live photos: "
            "a fit to them would let attacks through"
        )
    scores = np.array([spec.calibration.probability(logit) for logit in logits])
    doubt = np.where(live, 1 - scores, scores)
    # Where the model errs on a whole camera, only photos that score like the other folder count.
    strays = np.where(live, logits <= np.quantile(logits[attacks], 0.9) + _NOISE, False)
    strays |= ~live & (logits >= np.quantile(logits[lives], 0.1) - _NOISE)
    return _misfiled([paths[n] for n in np.argsort(-doubt) if strays[n] and doubt[n] > _SURE])


def check_live_labels(faces: Sequence[tuple[str, bool, Prediction]], spec: ModelSpec) -> list[str]:
    """With no attacks to compare: refuse a folder of what look like attacks, and name strays."""
    strays = [path for path, _, face in faces if looks_misfiled(face, spec)]
    if 2 * len(strays) > len(faces):
        raise UnspoofError(
            "most photos in live/ look plainly like attacks, and a fit to them could let attacks "
            "through: check the folder, or add real attacks from this camera to attack/"
        )
    return [f"{note} They are left out of the fit and its counts." for note in _misfiled(strays)]


def looks_misfiled(face: Prediction | None, spec: ModelSpec) -> bool:
    """For a face labelled live. One that fails a gate may score low for that reason."""
    return bool(
        face and not face.problem and spec.calibration.probability(face.logit) < _PLAIN_ATTACK
    )


def _misfiled(paths: Sequence[str]) -> list[str]:
    if not (names := list(dict.fromkeys(paths))):
        return []
    more = f", and {len(names) - _MAX_NAMED} more" * (len(names) > _MAX_NAMED)
    return [
        f"These look misfiled, so check and adapt again: {', '.join(names[:_MAX_NAMED])}{more}."
    ]
