"""Refitting a model's heads to one camera, while changing it as little as possible elsewhere."""

import math
import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from unspoof.calibration.label_checks import check_labels
from unspoof.calibration.logistic import Doubles, balanced_weights, fit_logistic
from unspoof.calibration.statistics import Statistics
from unspoof.calibration.thresholds import error_curve
from unspoof.data.manifest import LABELS, Sample, read_manifest, sample_planes
from unspoof.errors import MediaError, UnspoofError, require
from unspoof.file_names import FINDER_FILE, GRAPH_FILE, LANDMARKS_FILE, STATISTICS_FILE
from unspoof.files import atomic
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import ModelSpec
from unspoof.inference.targets import operating_point, with_target
from unspoof.inference.verdicts import Prediction, judge_faces, labelled_face
from unspoof.media.sources import is_video
from unspoof.progress import logged

MIN_PHOTOS = 3
MAX_FILES = 2000
_MAX_FRAMES = 30  # From each video.
_MAX_FITTED = 1500
_FOLDS = 4
_SAME_SCENE = 0.9  # Cosine between the embeddings of near-identical frames.
_PENALTY = 0.1


@dataclass(frozen=True)
class Errors:
    attacks: int
    attacks_accepted: int
    live: int
    live_rejected: int


@dataclass(frozen=True)
class Adaptation:
    """`before` and `after` are counted on held-out photos, and are None where all are too alike."""

    folder: Path
    before: Errors | None
    after: Errors | None
    notes: list[str]


@dataclass(frozen=True)
class _Photo:
    path: str
    live: bool
    clip: str
    faces: list[Prediction]

    @property
    def subject(self) -> Prediction | None:
        return labelled_face(self.faces, self.live)


def adapt(
    photos: str | os.PathLike[str],
    out: str | os.PathLike[str],
    model: str | os.PathLike[str] = "default",
    *,
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
) -> Adaptation:
    """Write a new model folder, fitted to a folder with `live/` and `attack/`, or a manifest."""
    folder, notes = Path(out), list[str]()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UnspoofError(f"{folder} exists, and adapt never overwrites: choose another name")
    samples = _usable_rows(read_manifest(photos), notes)
    predictor = Predictor(*open_model(model), threads=1)
    base, statistics = predictor.spec, Statistics.read(predictor.folder)
    found = _read_photos(predictor, samples, notes)
    fitted = [photo for photo in found if photo.subject]
    _require_both(["live" if photo.live else "attack" for photo in fitted], "with a face")
    subjects = [(photo.path, photo.live, photo.subject) for photo in fitted if photo.subject]
    notes += check_labels(subjects, base)
    held_out = _cross_validate(fitted, base, statistics)
    shift = _fit_shift(fitted, base, statistics)
    heads = tuple(
        structs.replace(h, weights=tuple((h.weights + shift).tolist())) for h in base.heads
    )
    changes: dict[str, object] = {"heads": heads, "curve": None}
    if held_out:
        live = np.array([new.live for _, new in held_out])
        if live.any() and not live.all():
            faces = [new.faces for _, new in held_out]
            changes["curve"] = error_curve(faces, live, base.calibration)
    else:
        notes.append("The photos are too alike to tell whether it helped: add other scenes.")
    counts = {"live": sum(p.live for p in fitted), "attack": sum(not p.live for p in fitted)}
    changes["training"] = base.training | {"adapted": [*base.training.get("adapted", []), counts]}
    spec = structs.replace(base, **changes)
    if target_apcer is not None or target_bpcer is not None:
        spec = with_target(spec, target_apcer, target_bpcer)
        notes.append(f"It is {operating_point(spec)}. They chose it, which flatters it.")
    with atomic(folder.resolve()) as scratch:
        scratch.mkdir()
        for name in (GRAPH_FILE, STATISTICS_FILE, FINDER_FILE, LANDMARKS_FILE):
            if (predictor.folder / name).exists():
                shutil.copyfile(predictor.folder / name, scratch / name)
        spec.write(scratch)
    before = _errors([old for old, _ in held_out], base)
    return Adaptation(folder, before, _errors([new for _, new in held_out], spec), notes)


def _usable_rows(samples: list[Sample], notes: list[str]) -> list[Sample]:
    rows = [sample for sample in samples if sample.label and sample.split not in ("dev", "test")]
    if len(rows) < len(samples):
        notes.append(f"Left out {len(samples) - len(rows)} rows that are unlabelled, dev or test.")
    if len(rows) > MAX_FILES:
        raise UnspoofError(f"adapt takes {MAX_FILES} files at most: `unspoof train` takes more")
    _require_both([row.label for row in rows], "", minimum=1)
    return rows


def _require_both(labels: Sequence[str], kind: str, minimum: int = MIN_PHOTOS) -> None:
    for label in LABELS:
        if (count := labels.count(label)) < minimum:
            danger = "let attacks through" if label == "attack" else "turn live people away"
            raise UnspoofError(
                f"found {count} {label} photos {kind}".strip()
                + f", and it takes {MIN_PHOTOS} (20 is good): a fit without them would {danger}"
            )


def _read_photos(predictor: Predictor, samples: Sequence[Sample], notes: list[str]) -> list[_Photo]:
    def read(own: Predictor, sample: Sample) -> list[_Photo]:
        live = sample.label == "live"
        try:
            if not is_video(sample.path):
                planes = own.load_planes(**sample_planes(sample, own.spec.crop.planes))
                faces = own.predict(own.load(sample.path), None, planes)
                return [_Photo(sample.path, live, sample.clip, faces)]
            require("video", "Reading video")
            from unspoof.inference.temporal.clips import predict_evenly

            frames = predict_evenly(sample.path, own, _MAX_FRAMES)
            return [
                _Photo(sample.path, live, sample.clip or sample.path, faces) for faces in frames
            ]
        except MediaError as error:
            notes.append(f"Skipped {sample.path}: {error}.")
            return []

    each = logged(predictor.map(read, samples), len(samples), "reading the photos")
    photos = [photo for own in each for photo in own]
    problems = Counter(photo.subject.problem if photo.subject else "no_face" for photo in photos)
    notes += [
        f"{count} photos are {reason}, which no fit can change."
        for reason, count in problems.most_common()
        if reason
    ]
    return photos


def _embeddings(photos: Sequence[_Photo]) -> Doubles:
    return np.array([photo.subject.embedding for photo in photos if photo.subject], np.float64)


def _fit_shift(photos: Sequence[_Photo], base: ModelSpec, statistics: Statistics) -> Doubles:
    """What to add to every head's weights, to move the photos to their side of the live threshold.

    The penalty is the mean square change of the logit on the model's own training data.
    """
    if len(photos) > _MAX_FITTED:
        by_label = ([p for p in photos if p.live == live] for live in (True, False))
        photos = [p for own in by_label for p in own[:: math.ceil(2 * len(own) / _MAX_FITTED)]]
    embeddings, live = _embeddings(photos), np.array([photo.live for photo in photos])
    logits, calibration = np.array([p.subject.logit for p in photos if p.subject]), base.calibration
    threshold = min(max(base.thresholds.live, 1e-6), 1 - 1e-6)
    logits = calibration.scale * logits + calibration.offset
    margins = logits - math.log(threshold / (1 - threshold))
    # The best change lies in the span of the photos, so the problem is only as large as they are.
    span = statistics.solve(embeddings)
    values, vectors = np.linalg.eigh(span @ embeddings.T)
    kept = values > 1e-9 * values.max()
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    solution = fit_logistic(vectors * roots, live * 1.0, balanced_weights(live), _PENALTY, margins)
    return np.asarray((vectors / roots) @ solution @ span / calibration.scale)


def scene_groups(embeddings: Doubles, clips: Sequence[str]) -> NDArray[np.intp]:
    """The same number for photos joined by a chain of near-identical frames, or by a clip."""
    unit = (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32)
    names, groups = np.array(clips), np.arange(len(unit))
    for start in range(0, len(unit), 256):
        for index, likeness in enumerate(unit[start : start + 256] @ unit.T, start):
            joined = (likeness >= _SAME_SCENE) | ((names == names[index]) & (names != ""))
            groups[np.isin(groups, groups[joined])] = groups[index]
    return groups


def _cross_validate(
    photos: Sequence[_Photo], base: ModelSpec, statistics: Statistics
) -> list[tuple[_Photo, _Photo]]:
    """Each photo as it was, and under a head fitted without its scene."""
    groups = scene_groups(_embeddings(photos), [photo.clip for photo in photos])
    live = np.array([photo.live for photo in photos])
    pairs = []
    for own in (live, ~live):
        # One label's scenes at a time, largest first, dealt round the folds.
        scenes = [group for group, _ in Counter(groups[own].tolist()).most_common()]
        for fold in range(min(len(scenes), _FOLDS)):
            held = np.isin(groups, scenes[fold::_FOLDS])
            if len(set(live[~held])) == 2:
                shift = _fit_shift(list(compress(photos, ~held)), base, statistics)
                pairs += [(photo, _shifted(photo, shift)) for photo in compress(photos, held & own)]
    return pairs


def _shifted(photo: _Photo, shift: Doubles) -> _Photo:
    faces = [
        replace(f, logit=f.logit + float(f.embedding @ shift)) if len(f.embedding) else f
        for f in photo.faces
    ]
    return replace(photo, faces=faces)


def _errors(photos: Sequence[_Photo], spec: ModelSpec) -> Errors | None:
    if not photos:
        return None
    counts = Counter((photo.live, bool(judge_faces(photo.faces, spec))) for photo in photos)
    accepted, rejected = counts[False, True], counts[True, False]
    return Errors(
        accepted + counts[False, False], accepted, rejected + counts[True, True], rejected
    )
