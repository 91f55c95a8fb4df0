"""Scoring a manifest into a score file."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from unspoof.data.manifest import Sample, parse_split, read_manifest
from unspoof.errors import UnspoofError, require
from unspoof.files import exclusive
from unspoof.inference.predictor import Faces, Predictor
from unspoof.inference.runtime import Device
from unspoof.inference.spec import model_digest
from unspoof.progress import logged
from unspoof.scoring.job import Job, is_own_score_file, write_scores
from unspoof.scoring.journal import Journal

log = logging.getLogger(__name__)


def score(
    manifest: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] = "default",
    splits: Sequence[str] = (),
    boxes: bool = False,
    gates: bool = True,
    robustness: bool = False,
    faces: Faces = "all",
    threshold: float | None = None,
    target_apcer: float | None = None,
    target_bpcer: float | None = None,
    device: Device = "cpu",
    ray: str | None = None,
    overwrite: bool = False,
) -> Counter[str]:
    """Write a score file, and return how many rows got each verdict. Run it again to resume.

    `boxes` judges the manifest's boxes. `robustness` adds worse captures of each photo. `ray` is
    a cluster's address, or "local". `overwrite` lets `out` be a file that `score` did not write.
    """
    job = Job(model, boxes, gates, robustness, target_apcer, target_bpcer, device, faces, threshold)
    file = Path(out)
    if ray:
        require("ray", "Scoring on Ray")
    _refuse_to_replace_data(file, Path(manifest), overwrite)
    samples = _in_splits(read_manifest(manifest), splits)
    if job.boxes and not any(sample.box for sample in samples):
        raise UnspoofError(f"{manifest} has no boxes (columns x, y, w and h)")
    # Beside a cluster this only proves that the model loads, and needs no GPU.
    predictor = job.predictor("cpu" if ray else device)
    with exclusive(file):
        partial = file.with_name(file.name + ".partial")
        journal = Journal(partial, _fingerprint(job, predictor, samples), samples)
        todo = journal.missing()
        if len(todo) < len(samples):
            log.info("resuming: %d of %d rows are done", len(samples) - len(todo), len(samples))
        if ray and todo:
            from unspoof.scoring.cluster import score_on_ray

            answered = score_on_ray(job, samples, todo, ray)
        else:
            answered = predictor.map(lambda own, i: (i, job.answers(own, samples[i])), todo)
        journal.record(logged(answered, len(todo), "scoring"))
        write_scores(file, samples, journal.answers(), predictor.name, job.robustness)
        verdicts = Counter(answers[0][1] for answers in journal.answers())
        partial.unlink()
    return verdicts


def _refuse_to_replace_data(file: Path, manifest: Path, overwrite: bool) -> None:
    if not file.exists():
        return
    if file.is_dir() or (manifest.exists() and file.samefile(manifest)):
        raise UnspoofError(f"{file} is a folder or the manifest itself: choose another name")
    if not overwrite and file.stat().st_size and not is_own_score_file(file):
        raise UnspoofError(
            f"{file} exists and is not an earlier score file: "
            "choose another name, or replace it with --overwrite"
        )


def _in_splits(samples: list[Sample], splits: Sequence[str]) -> list[Sample]:
    try:
        wanted = {parse_split(name.strip()) for names in splits for name in names.split(",")}
    except ValueError as error:
        raise UnspoofError(str(error)) from None
    if absent := wanted - {sample.split for sample in samples}:
        raise UnspoofError(f"the manifest has no {' or '.join(sorted(absent))} rows")
    return [sample for sample in samples if sample.split in wanted] if wanted else samples


def _fingerprint(job: Job, predictor: Predictor, samples: Sequence[Sample]) -> str:
    settings = job.boxes, job.robustness, job.device, job.faces, predictor.spec, version("unspoof")
    digest = hashlib.sha256(ascii((model_digest(predictor.folder), settings)).encode())
    for sample in samples:
        digest.update(ascii((sample.path, sample.box, sample.depth, sample.ir)).encode())
    return digest.hexdigest()
