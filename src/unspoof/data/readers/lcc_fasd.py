"""LCC-FASD: labelled by folder, or by prefix where a split is one flat folder."""

import re
from collections.abc import Iterator

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Folder, Layout, has

_SPLITS = {"training": "train", "development": "dev", "evaluation": "test"}


def read(folder: Folder) -> Iterator[Sample]:
    for name, split in _SPLITS.items():
        photos = folder.root / f"LCC_FASD_{name}"
        for path in folder.media(photos):
            kind = re.match("real|spoof|fake", path.relative_to(photos).parts[0].lower())
            if not kind:
                folder.skipped.add("neither real nor spoof", path)
                continue
            subject = re.search(r"_id(\d+)_s\d+", path.stem)
            label = "live" if kind[0] == "real" else "attack"
            yield Sample(str(path), label, subject=subject[1] if subject else "", split=split)


LAYOUT = Layout("lcc-fasd", has(*(f"LCC_FASD_{name}" for name in _SPLITS)), read)
