"""From data sets in their own layouts to one manifest."""

import logging
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from unspoof.data.frames import extract_frames
from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.data.readers import LAYOUTS
from unspoof.data.readers.common import Folder, Layout, Tally
from unspoof.data.readers.plain import UNLABELLED_LAYOUT
from unspoof.data.splits import DEV_SHARE, carve_dev, leaking_subjects
from unspoof.errors import UnspoofError
from unspoof.media.formats import has_video_suffix

_MAX_WRAPPED = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Index:
    samples: list[Sample]
    skipped: Tally
    flawed: Tally
    carved: dict[str, int]  # Rows moved from train to dev, by source.
    leaks: dict[str, list[str]]


def index(
    inputs: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    protocol: str | None = None,
    dev_share: float = DEV_SHARE,
    frame_rate: float = 1,
    overwrite: bool = False,
) -> Index:
    """Read data set folders and manifests, and write them as one manifest."""
    file, skipped, flawed = Path(out), Tally(), Tally()
    if file.exists() and not overwrite:
        raise UnspoofError(f"{file} exists: choose another name, or overwrite it with --overwrite")
    if not 0 <= dev_share < 1 or not frame_rate > 0:
        raise UnspoofError("the dev share is from 0 to below 1, and the frame rate is above 0")
    paths = [Path(path).resolve() for path in inputs]
    if absent := next((path for path in paths if not path.exists()), None):
        raise UnspoofError(f"{absent}: no such file or folder")
    sets = [found for path in paths if path.is_dir() for found in _recognise(path)]
    if protocol and not any(layout.has_protocols for layout, _ in sets):
        raise UnspoofError("a protocol applies to CelebA-Spoof and OULU-NPU only")
    samples: list[Sample] = []
    manifests = [path for path in paths if path.is_file()]
    names = _distinct_names(
        [root for layout, root in sets if not layout.name] + [p.with_suffix("") for p in manifests]
    )
    for layout, root in sets:
        log.info("reading %s as %s", root, layout.name or "a plain folder")
        rows = layout.read(Folder(root, protocol, skipped, flawed))
        samples += _from_source(rows, layout.name or names[root])
    for path in manifests:
        for sample in read_manifest(path):
            if Folder(path.parent, None, skipped, flawed).existing(sample.path):
                sample.source = sample.source or names[path.with_suffix("")]
                samples.append(sample)
    samples = list(_without_repeats(samples, skipped))
    carved = _carve(samples, dev_share)
    if videos := [sample for sample in samples if has_video_suffix(sample.path)]:
        frames = file.resolve().with_name(f"{file.stem}_frames")
        samples = [sample for sample in samples if not has_video_suffix(sample.path)]
        samples += extract_frames(videos, frames, frame_rate, skipped)
    if not samples:
        causes = "".join(f"; {n} skipped: {cause}" for cause, n in skipped.counts.items())
        raise UnspoofError(f"found no photos or videos{causes}")
    write_manifest(samples, file)
    return Index(samples, skipped, flawed, carved, leaking_subjects(samples))


def _distinct_names(paths: Sequence[Path]) -> dict[Path, str]:
    """The fewest closing parts of each path that no other shares."""

    def name(path: Path) -> str:
        others = [other.parts for other in paths if other != path]
        length = next(n for n in count(1) if all(o[-n:] != path.parts[-n:] for o in others))
        return "/".join(path.parts[-length:])

    return {path: name(path) for path in paths}


def _recognise(root: Path) -> list[tuple[Layout, Path]]:
    return _known_sets(root, depth=2) or [(UNLABELLED_LAYOUT, root)]


def _known_sets(root: Path, depth: int) -> list[tuple[Layout, Path]]:
    """The set at `root`, or those in the folders that an archive wrapped around them."""
    if layout := next((layout for layout in LAYOUTS if layout.recognises(root)), None):
        return [(layout, root)]
    children = sorted(child for child in root.iterdir() if child.is_dir()) if depth else []
    if len(children) > _MAX_WRAPPED:
        return []
    found = {child: _known_sets(child, depth - 1) for child in children}
    if any(found.values()):
        for child in (child for child, sets in found.items() if not sets):
            log.warning("left out %s, which is in no known layout", child)
    return [known for sets in found.values() for known in sets]


def _from_source(samples: Iterable[Sample], source: str) -> Iterator[Sample]:
    """Prefix subjects, so that sets do not share them and a spreadsheet keeps their zeros."""
    for sample in samples:
        sample.source = source
        sample.subject = sample.subject and sys.intern(f"{source}-{sample.subject}")
        yield sample


def _without_repeats(samples: list[Sample], skipped: Tally) -> Iterable[Sample]:
    kept: dict[str, Sample] = {}
    for sample in samples:
        if kept.setdefault(sample.path, sample) is sample or kept[sample.path].box != sample.box:
            yield sample
        else:
            skipped.add("listed twice", sample.path)


def _carve(samples: list[Sample], share: float) -> dict[str, int]:
    sources = defaultdict(list)
    for sample in samples:
        sources[sample.source].append(sample)
    moved = {
        source: carve_dev(rows, share)
        for source, rows in sources.items()
        if not any(sample.split == "dev" and sample.label for sample in rows)
    }
    return {source: rows for source, rows in moved.items() if rows}
