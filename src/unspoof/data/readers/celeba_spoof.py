"""CelebA-Spoof. In its lists 0 is live."""

import json
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import imagesize

from unspoof.data.manifest import LABELS, Sample
from unspoof.data.readers.common import Folder, Layout, has
from unspoof.errors import UnspoofError
from unspoof.geometry import Box
from unspoof.parallel import usable_cores

_SPECIES = (
    *("", "photo", "poster", "a4", "face_mask", "upper_body_mask", "region_mask"),
    *("pc", "pad", "phone", "3d_mask"),
)
_FAMILIES = ("", *["print"] * 3, *["cut_paper"] * 3, *["replay"] * 3, "mask")
_LIGHTING = ("", "normal", "strong", "back", "dark")
_ENVIRONMENTS = ("", "indoor", "outdoor")
_RANGES = (len(_SPECIES), len(_LIGHTING), len(_ENVIRONMENTS), len(LABELS))
_PROTOCOLS = {"intra": "intra_test", "1": "protocol1"} | {
    f"2-{quality}": f"protocol2/test_on_{quality}_quality_device"
    for quality in ("high", "middle", "low")
}
_CHUNK = 5000
_BOX_FRAME = 224  # Boxes are given in a frame of this side, whatever the photo's size.


def read(folder: Folder) -> Iterator[Sample]:
    samples = list(_listed(folder))
    for sample, box in zip(samples, _boxes([sample.path for sample in samples]), strict=True):
        if box is None:
            folder.flawed.add("no usable box; the face finder will be used", sample.path)
        sample.box = box
        yield sample


def _listed(folder: Folder) -> Iterator[Sample]:
    metas, root = folder.root / "metas", str(folder.root)
    present = [name for name, place in _PROTOCOLS.items() if (metas / place).is_dir()]
    lists = metas / _PROTOCOLS[folder.chosen_protocol(present, "intra")]
    for split in ("train", "test"):
        for name, codes in _records(folder, lists / f"{split}_label"):
            parts = name.split("/")
            if len(parts) != 5 or not _valid(codes):
                folder.skipped.add("malformed record", name)
            elif path := folder.existing(os.sep.join([root, *parts])):
                kind, lighting, environment, attack = codes
                if (parts[3] == "spoof") != attack:
                    folder.flawed.add("folder and list disagree; the list's label is used", name)
                slices = {
                    "family": _FAMILIES[kind * attack],
                    "lighting": _LIGHTING[lighting],
                    "environment": _ENVIRONMENTS[environment],
                }
                species, subject = _SPECIES[kind * attack], sys.intern(parts[2])
                yield Sample(path, LABELS[attack], species, subject, split=split, extra=slices)


def _valid(codes: list[int]) -> bool:
    return len(codes) == 4 and all(
        isinstance(code, int) and 0 <= code < count
        for code, count in zip(codes, _RANGES, strict=True)
    )


def _records(folder: Folder, stem: Path) -> Iterator[tuple[str, list[int]]]:
    """Each path with its type, lighting, environment and label."""
    if (file := stem.with_suffix(".json")).is_file():
        try:
            vectors = dict(json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise UnspoofError(f"{file} is damaged: {error}") from None
        for name in list(vectors):
            # The 40 face attributes before these leak the label, so they are left out.
            vector = vectors.pop(name)
            yield name, vector[40:] if isinstance(vector, list) else []
    elif (file := stem.with_suffix(".txt")).is_file():
        for line in folder.lines(file):
            name, _, label = line.rpartition(" ")
            yield name or line, [0, 0, 0, int(label)] if label in ("0", "1") else []
    else:
        folder.skipped.add("list file is missing", stem.with_suffix(".json"))


def _boxes(paths: list[str]) -> Iterator[Box | None]:
    """Each box opens two files, which is most of the work, so a large set uses every core."""
    if len(paths) < 2 * _CHUNK:
        yield from map(_box, paths)
        return
    with ProcessPoolExecutor(min(usable_cores(), 8)) as pool:
        yield from pool.map(_box, paths, chunksize=_CHUNK)


def _box(path: str) -> Box | None:
    try:
        with open(path.rpartition(".")[0] + "_BB.txt", "rb", buffering=0) as file:
            numbers = [float(word) for word in file.read(200).split()[:4]]
        size = imagesize.get(path)
        scaled = (int(n * side / _BOX_FRAME) for n, side in zip(numbers, size * 2, strict=True))
        box = Box(*scaled).clipped(size)
    except (OSError, ValueError, OverflowError):
        return None
    return box if box.area else None


LAYOUT = Layout("celeba-spoof", has("metas/intra_test", "metas/protocol[12]"), read, True)
