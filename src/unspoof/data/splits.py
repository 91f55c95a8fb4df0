"""Choosing rows: a dev split, an even sample, and subjects that leak across splits."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeVar

from unspoof.data.manifest import SPLITS, Sample

Item = TypeVar("Item")
DEV_SHARE = 0.2


def carve_dev(samples: Sequence[Sample], share: float = DEV_SHARE) -> int:
    """Move whole subjects from train to dev, and return how many rows moved.

    Rows with no split become train. The choice depends on names alone, so it repeats.
    """
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        sample.split = sample.split or "train"
        if sample.split == "train":
            groups[sample.group].append(sample)
    total = Counter(sample.label for rows in groups.values() for sample in rows if sample.label)
    taken: Counter[str] = Counter()
    moved = 0
    for name in sorted(groups, key=lambda name: _shuffled(name, groups[name][0])):
        counts = Counter(sample.label for sample in groups[name] if sample.label)
        wanted = any(taken[label] < share * total[label] for label in counts)
        if wanted and all(taken[label] + n < total[label] for label, n in counts.items()):
            taken += counts
            moved += len(groups[name])
            for sample in groups[name]:
                sample.split = "dev"
    return moved


def _shuffled(group: str, first: Sample) -> bytes:
    # A file's own name, not its whole path: moving the data must not change the split.
    name = group if first.subject or first.clip else first.path.replace("\\", "/").split("/")[-1]
    return hashlib.sha256(name.encode(errors="replace")).digest()


def leaking_subjects(samples: Sequence[Sample]) -> dict[str, list[str]]:
    """Each subject found in several splits, with those splits."""
    splits: dict[tuple[str, str], set[str]] = defaultdict(set)
    for sample in samples:
        if sample.subject and sample.split:
            splits[sample.source, sample.subject].add(sample.split)
    return {
        subject if subject.startswith(source) else f"{source}/{subject}": [
            split for split in SPLITS if split in found
        ]
        for (source, subject), found in splits.items()
        if len(found) > 1
    }


def count_samples(samples: Sequence[Sample]) -> list[dict[str, str | int]]:
    """Rows by source, split and label."""
    counts = Counter((sample.source, sample.split, sample.label) for sample in samples)
    return [
        {"source": source, "split": split, "label": label, "count": count}
        for (source, split, label), count in sorted(counts.items())
    ]


def evenly_spaced(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
