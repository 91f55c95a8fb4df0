"""CASIA-SURF. In the 2019 challenge's lists 1 is live; in the current release's, 0 is."""

import re
from collections.abc import Iterator
from pathlib import Path

from unspoof.data.manifest import PLANES, Sample
from unspoof.data.readers.common import Folder, Layout, has

_RECORDING = re.compile(r"(real|fake)_part/([^/]+)/([^/]+)\.rssdk/")
_CHALLENGE_LISTS = {
    "train": ("train_list.txt",),
    "dev": ("val_private_list.txt", "val_public_list.txt"),
    "test": ("test_private_list.txt", "test_public_list.txt"),
}


def read_challenge(folder: Folder) -> Iterator[Sample]:
    for split, names in _CHALLENGE_LISTS.items():
        file = next((folder.root / name for name in names if (folder.root / name).is_file()), None)
        if file is None:
            folder.skipped.add("list file is missing", folder.root / names[0])
            continue
        # Public lists have no label.
        labels = {"": ""} if "public" in file.name else {"1": "live", "0": "attack"}
        for line in folder.lines(file):
            words = line.split()
            label = labels.get(" ".join(words[3:]))
            if len(words) < 3 or label is None:
                folder.skipped.add("malformed record", line)
            else:
                yield from _sample(folder, [folder.root / word for word in words[:3]], label, split)


def read_current(folder: Folder) -> Iterator[Sample]:
    for split in ("train", "dev", "test"):
        file = folder.root / "protocol" / f"CASIA_SURF@p1_image_{split}.txt"
        if not file.is_file():
            folder.skipped.add("list file is missing", file)
            continue
        for line in folder.lines(file):
            name, _, code = line.rpartition(" ")
            if code not in ("0", "1") or "/" not in name:
                folder.skipped.add("malformed record", line)
                continue
            # Listed paths begin with the root's own name, which the user may have changed.
            colour = folder.root / name.strip().split("/", 1)[1]
            planes = [colour.parent.parent / plane / colour.name for plane in PLANES]
            yield from _sample(folder, [colour, *planes], ("live", "attack")[int(code)], split)


def _sample(folder: Folder, paths: list[Path], label: str, split: str) -> Iterator[Sample]:
    colour, *planes = paths
    recording = _RECORDING.search(colour.as_posix())
    if recording and label and (recording[1] == "real") != (label == "live"):
        folder.skipped.add("folder and list disagree on the label", colour)
    elif folder.existing(colour):
        depth, ir = (str(plane) if plane.is_file() else "" for plane in planes)
        if not (depth and ir):
            folder.flawed.add("no depth or no infrared image", colour)
        sample = Sample(str(colour), label, split=split, depth=depth, ir=ir)
        if recording:
            sample.subject, sample.clip = recording[2], f"{recording[2]}-{recording[3]}"
            sample.species = recording[3] if recording[1] == "fake" else ""
        yield sample


CHALLENGE_LAYOUT = Layout(
    "casia-surf", has("val_p*_list.txt", "test_p*_list.txt", "Training/real_part"), read_challenge
)
LAYOUT = Layout("casia-surf", has("protocol/CASIA_SURF@p1_image_*.txt"), read_current)
