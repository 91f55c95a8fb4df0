"""Fitting a model to one camera: a diagnosis, new heads and gates, and whether they are better."""

import os
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import structs

from unspoof.calibration.diagnosis import Diagnosis, diagnose
from unspoof.calibration.fit import fit
from unspoof.calibration.folds import HeldOut
from unspoof.calibration.label_checks import check_labels, check_live_labels, looks_misfiled
from unspoof.calibration.outcome import Adaptation, compare, objection
from unspoof.calibration.photos import Photo, drawn_attacks, read_photos, usable_rows
from unspoof.calibration.report import claim_report, write_report
from unspoof.calibration.statistics import Statistics
from unspoof.calibration.thresholds import error_curve
from unspoof.data.manifest import read_manifest
from unspoof.errors import UnspoofError
from unspoof.file_names import FINDER_FILE, GRAPH_FILE, LANDMARKS_FILE, STATISTICS_FILE
from unspoof.files import atomic
from unspoof.inference.predictor import Faces, Predictor, open_model
from unspoof.inference.spec import ModelSpec, model_file
from unspoof.inference.targets import operating_point, photos_needed, with_target

MIN_PHOTOS = 3
MIN_LIVE_ALONE = 10
DRAWN_ATTACKS = 100


def adapt(
    photos: str | os.PathLike[str],
    out: str | os.PathLike[str],
    model: str | os.PathLike[str] = "default",
    *,
    faces: Faces = "all",
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
    report: str | os.PathLike[str] | None = None,
    on_diagnosis: Callable[[Diagnosis], object] | None = None,
) -> Adaptation:
    """Write a new model folder, fitted to a folder with `live/` and any `attack/`, or a manifest.

    From live photos alone, a model is written only if it is recommended. `faces` is how the camera
    will be judged. `report` names an HTML page to write. `on_diagnosis` is called before the fit.
    """
    folder, notes = Path(out), list[str]()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UnspoofError(f"{folder} exists, and adapt never overwrites: choose another name")
    if report:
        claim_report(Path(report), folder)
    samples = usable_rows(read_manifest(photos), notes)
    # A glance estimates the heads as they were, and would settle faces past the new ones.
    predictor = Predictor(*open_model(model, glance=False), threads=1)
    faces, base = predictor.varied(faces).faces, predictor.spec
    statistics = Statistics.read(predictor.folder)
    found = read_photos(predictor, samples, notes)
    diagnosis = diagnose(found, base, faces)
    if on_diagnosis:
        on_diagnosis(diagnosis)
    live_only = all(sample.label == "live" for sample in samples)
    notes += _check(found, base, live_only)
    if live_only:  # Nothing else would stop the fit from learning a misfiled attack as live.
        found = [photo for photo in found if not looks_misfiled(photo.subject, base)]
    found += drawn_attacks(predictor, found, DRAWN_ATTACKS)
    spec, held, moved = fit(found, base, statistics, partial(drawn_attacks, predictor), notes)
    spec = _with_target(spec, held, target_apcer, target_bpcer, notes)
    before, after, changes = compare(held, base, spec, faces)
    doubt = objection(before, after, live_only)
    written = None if doubt and live_only else _write(spec, predictor.folder, folder)
    conclusion = (
        f"Keep the model that you have, {predictor.name}. The new one is not recommended: {doubt}."
        if doubt
        else f"The new model does better than {predictor.name} on photos held out of its fit."
    )
    done = Adaptation(
        written, before, after, notes, not doubt, conclusion, diagnosis, changes, moved
    )
    if report:
        write_report(done, Path(report))
    return done


def _check(photos: Sequence[Photo], base: ModelSpec, live_only: bool) -> list[str]:
    """Refuse too few photos, or wrong folders. Returns notes on the labels."""
    faces = [(photo.sample.path, photo.live, photo.subject) for photo in photos if photo.subject]
    lives = sum(live for _, live, _ in faces)
    least = {"live": MIN_LIVE_ALONE} if live_only else {"live": MIN_PHOTOS, "attack": MIN_PHOTOS}
    for label, count in zip(least, (lives, len(faces) - lives), strict=False):
        if count < least[label]:
            raise UnspoofError(
                f"found {count} {label} photos with a face, and it takes {least[label]}"
                f"{' where there are no attacks' * live_only} (20 is good)"
            )
    return check_live_labels(faces, base) if live_only else check_labels(faces, base)


def _with_target(
    spec: ModelSpec, held: HeldOut, apcer: float | None, bpcer: float | None, notes: list[str]
) -> ModelSpec:
    """Set on the user's own held-out photos where they are enough, and else on the parent's."""
    if (target := bpcer if apcer is None else apcer) is None:
        return spec
    real = [photo for photo in held.after if not photo.origin]
    live = np.array([photo.live for photo in real], bool)
    count = (live if apcer is None else ~live).sum()
    own = 0 < live.sum() < len(live) and target > 0 and count >= photos_needed(target)
    curve = error_curve([p.faces for p in real], live, spec.calibration) if own else spec.curve
    moved = with_target(structs.replace(spec, curve=curve), apcer, bpcer)
    whose = "They are yours, and chose it, which flatters it" if own else "They are its parent's"
    notes.append(f"It is {operating_point(moved)}. {whose}.")
    return structs.replace(moved, curve=spec.curve or curve)


def _write(spec: ModelSpec, parent: Path, folder: Path) -> Path:
    """With its own copy of the graph, so that it outlives an upgrade of the shipped models."""
    with atomic(folder.resolve()) as scratch:
        scratch.mkdir()
        shutil.copyfile(model_file(parent, GRAPH_FILE), scratch / GRAPH_FILE)
        for name in (STATISTICS_FILE, FINDER_FILE, LANDMARKS_FILE):
            if (parent / name).exists():
                shutil.copyfile(parent / name, scratch / name)
        spec.write(scratch)
    return folder
