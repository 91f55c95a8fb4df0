"""The paper's Tables I and II: rows by data set, and by label."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from unspoof.data.manifest import LABELS, SPLITS

TextTable = tuple[str, list[str], list[list[str]]]  # Title, header, rows.


def data_tables(counts: Iterable[Mapping[str, Any]]) -> list[TextTable]:
    """From records of `source`, `split`, `label` and `count`."""
    by_source: Counter[tuple[str, str]] = Counter()
    by_label: Counter[tuple[str, str]] = Counter()
    for row in counts:
        by_source[row["source"], row["split"]] += row["count"]
        by_label[row["split"], row["label"]] += row["count"]
    splits = [split for split in (*SPLITS, "") if any(key[0] == split for key in by_label)]
    first = [
        [source or "(none)", split or "(none)", f"{by_source[source, split]:,}"]
        for source in sorted({source for source, _ in by_source})
        for split in splits
        if by_source[source, split]
    ]
    second = [
        [split or "(none)", *(f"{by_label[split, label]:,}" for label in (*LABELS, ""))]
        for split in splits
    ]
    return [
        ("Table I: rows by data set and split", ["Data set", "Split", "Total"], first),
        ("Table II: labels by split", ["Split", "Live", "Attack", "Unlabelled"], second),
    ]
