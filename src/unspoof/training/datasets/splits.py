"""Which rows a run may learn from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from unspoof.data.manifest import LABELS, Sample
from unspoof.data.splits import carve_dev, evenly_spaced, leaking_subjects
from unspoof.errors import UnspoofError
from unspoof.media.formats import has_video_suffix

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Splits:
    labelled: list[Sample]
    unlabelled: list[Sample]
    dev: list[Sample]


def train_rows(samples: Sequence[Sample]) -> list[Sample]:
    """Rows marked train, and unmarked ones that share no subject or clip with dev or test."""
    held_out = [sample for sample in samples if sample.split in ("dev", "test")]
    paths, groups = {s.path for s in held_out}, {s.group for s in held_out}
    rows = [
        sample
        for sample in samples
        if sample.path not in paths
        and (sample.split == "train" or (not sample.split and sample.group not in groups))
    ]
    if dropped := len(samples) - len(held_out) - len(rows):
        log.warning("left out %d rows that repeat a file or subject of dev or test", dropped)
    if not rows:
        raise UnspoofError("the manifest has no train rows")
    if video := next((s for s in rows if has_video_suffix(s.path)), None):
        raise UnspoofError(
            f"{video.path} is a video, and training takes photos: "
            "`unspoof index` extracts the frames"
        )
    return rows


def with_dev(samples: Sequence[Sample]) -> list[Sample]:
    """The samples, with a dev split carved from train where they have none."""
    if leaks := leaking_subjects(samples):
        log.warning("%d subjects are in several splits, such as %s", len(leaks), next(iter(leaks)))
    if any(sample.split == "dev" for sample in samples):
        return list(samples)
    copies = [replace(sample) for sample in train_rows(samples)]
    if moved := carve_dev(copies):
        log.info("no dev rows: holding out %d of the train rows", moved)
        if not any(sample.subject or sample.clip for sample in copies):
            log.warning("with no subject or clip column, dev may repeat scenes of train")
    return copies + [sample for sample in samples if sample.split == "test"]


def supervised_rows(samples: Sequence[Sample], planes: Sequence[str]) -> Splits:
    train = train_rows(samples)
    rows = Splits(
        labelled=[sample for sample in train if sample.label],
        unlabelled=[sample for sample in train if not sample.label],
        dev=[sample for sample in samples if sample.split == "dev" and sample.label],
    )
    for split, found in (("train", rows.labelled), ("dev", rows.dev)):
        if missing := set(LABELS) - {sample.label for sample in found}:
            raise UnspoofError(
                f"no {' or '.join(sorted(missing))} rows in {split}: train and dev each need "
                "both labels, from different subjects or clips"
            )
        for plane in planes:
            if bare := next((sample for sample in found if not getattr(sample, plane)), None):
                raise UnspoofError(f"{bare.path} has no path in the manifest's {plane} column")
    return rows


def evenly_by_label(samples: Sequence[Sample], most: int) -> list[Sample]:
    """At most `most` rows, evenly spaced within each label."""
    if len(samples) <= most:
        return list(samples)
    by_label = ([sample for sample in samples if sample.label == label] for label in LABELS)
    return [sample for rows in by_label for sample in evenly_spaced(rows, most // 2)]
