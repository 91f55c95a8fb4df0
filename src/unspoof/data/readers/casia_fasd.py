"""CASIA-FASD: twelve videos a subject, labelled by number."""

from collections.abc import Iterator

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Folder, Layout, has

_SPECIES = ("", "warped_photo", "cut_photo", "replay")
_NAMES = {"normal": "1 3 5 7", "low": "2 4 6 8", "high": "HR_1 HR_2 HR_3 HR_4"}
_VIDEOS = {
    name: (species, quality)
    for quality, names in _NAMES.items()
    for name, species in zip(names.split(), _SPECIES, strict=True)
}


def read(folder: Folder) -> Iterator[Sample]:
    for split in ("train", "test"):
        for path in folder.media(folder.root / f"{split}_release"):
            if path.stem not in _VIDEOS:
                folder.skipped.add("unexpected file name", path)
                continue
            species, quality = _VIDEOS[path.stem]
            # Numbering restarts in test, with other people.
            subject, label = f"{split}{path.parent.name}", "attack" if species else "live"
            yield Sample(
                str(path), label, species, subject, split=split, extra={"quality": quality}
            )


LAYOUT = Layout("casia-fasd", has("train_release", "test_release"), read)
