"""NUAA Imposter: prints only. Its lists split by recording session, so subjects repeat."""

from collections.abc import Iterator
from pathlib import Path

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Folder, Layout, has

_VARIANTS = ("Raw", "Face", "Normalized")


def read(folder: Folder) -> Iterator[Sample]:
    variant = next(name for name in _VARIANTS if (folder.root / f"Client{name}").is_dir())
    for side, label, species in (("Client", "live", ""), ("Imposter", "attack", "print")):
        for path, split in _photos(folder, side, variant):
            subject, clip = path.parent.name, f"{side}-{path.stem.rpartition('_')[0]}"
            yield Sample(str(path), label, species, subject, clip=clip, split=split)


def _photos(folder: Folder, side: str, variant: str) -> Iterator[tuple[Path, str]]:
    photos = folder.root / f"{side}{variant}"
    lists = {s: folder.root / f"{side}_{s}_{variant}.txt".lower() for s in ("train", "test")}
    if not all(file.is_file() for file in lists.values()):
        # A name is subject_glasses_position_session_number, and the third session is the test.
        for path in folder.media(photos):
            yield path, "test" if path.stem.split("_")[3:4] == ["03"] else "train"
        return
    for split, file in lists.items():
        for line in folder.lines(file):
            # Lists hold backslashes or absolute paths, and some add eye positions.
            *parents, name = line.replace("\\", "/").split("/")
            path = photos.joinpath(*parents[-1:], name.partition(" ")[0])
            if folder.existing(path):
                yield path, split


LAYOUT = Layout("nuaa", has(*(f"Client{variant}" for variant in _VARIANTS)), read)
