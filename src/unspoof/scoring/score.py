"""Scoring a manifest into a score file."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from unspoof.data.manifest import Sample, parse_split, read_manifest
from unspoof.data.tables import open_table
from unspoof.errors import UnspoofError, require
from unspoof.file_names import GRAPH_FILE
from unspoof.inference.checker import Checker
from unspoof.progress import logged
from unspoof.scoring.job import Answer, Job, write_scores
from unspoof.scoring.journal import Journal

log = logging.getLogger(__name__)


def score(
    manifest: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    splits: Sequence[str] = (),
    ray: str | None = None,
    **options: Any,
) -> Counter[str]:
    """Write a score file, and return how many rows got each verdict. Run it again to resume.

    `options` are the fields of `Job`. `ray` is a cluster's address, or "local".
    """
    job, file = Job(**options), Path(out)
    if ray:
        require("ray", "Scoring on Ray")
    _refuse_to_replace_data(file, Path(manifest))
    samples = _in_splits(read_manifest(manifest), splits)
    if job.boxes and not any(sample.box for sample in samples):
        raise UnspoofError(f"{manifest} has no boxes (columns x, y, w and h)")
    checker = job.checker()
    partial = file.with_name(file.name + ".partial")
    journal = Journal(partial, _fingerprint(job, checker, samples), len(samples))
    todo = journal.missing()
    if len(todo) < len(samples):
        log.info("resuming: %d of %d rows are done", len(samples) - len(todo), len(samples))
    if ray and todo:
        from unspoof.scoring.cluster import score_on_ray

        answered = score_on_ray(job, samples, todo, ray)
    else:
        answered = checker.map(lambda own, i: (i, job.answers(own, samples[i])), todo)
    journal.record(logged(answered, len(todo), "scoring"))
    verdicts: Counter[str] = Counter()

    def counted() -> Iterator[list[Answer]]:
        for answers in journal.answers():
            verdicts[answers[0][1]] += 1
            yield answers

    write_scores(file, samples, counted(), job.robustness)
    partial.unlink()
    return verdicts


def _refuse_to_replace_data(file: Path, manifest: Path) -> None:
    if not file.exists():
        return
    with suppress(UnspoofError, OSError), open_table(file, "score"):
        if not file.samefile(manifest):
            return
    if file.is_dir() or file.stat().st_size:
        raise UnspoofError(f"{file} exists and is not an earlier score file: choose another name")


def _in_splits(samples: list[Sample], splits: Sequence[str]) -> list[Sample]:
    try:
        wanted = {parse_split(name.strip()) for names in splits for name in names.split(",")}
    except ValueError as error:
        raise UnspoofError(str(error)) from None
    if absent := wanted - {sample.split for sample in samples}:
        raise UnspoofError(f"the manifest has no {' or '.join(sorted(absent))} rows")
    return [sample for sample in samples if sample.split in wanted] if wanted else samples


def _fingerprint(job: Job, checker: Checker, samples: Sequence[Sample]) -> str:
    with (checker.folder / GRAPH_FILE).open("rb") as graph:
        digest = hashlib.file_digest(graph, "sha256")
    digest.update(ascii((job.boxes, job.robustness, checker.spec)).encode())
    for sample in samples:
        digest.update(ascii((sample.path, sample.box, sample.depth, sample.ir)).encode())
    return digest.hexdigest()
