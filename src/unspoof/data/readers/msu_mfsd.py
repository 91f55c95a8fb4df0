"""MSU-MFSD: videos labelled by name, and split by lists of subjects."""

import re
from collections.abc import Iterator

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Folder, Layout, has

_NAME = re.compile(r"(real|attack)_client(\d+)_(android|laptop)_SD_(?:(\w+)_)?scene\d+")


def read(folder: Folder) -> Iterator[Sample]:
    # The lists have two digits and the names three, so subjects are compared without zeros.
    splits = {
        subject.lstrip("0"): split
        for split in ("train", "test")
        if (file := folder.root / f"{split}_sub_list.txt").is_file()
        for subject in folder.lines(file)
    }
    for path in folder.media(folder.root):
        if not (name := _NAME.fullmatch(path.stem)):
            folder.skipped.add("unexpected file name", path)
        elif not (split := splits.get(name[2].lstrip("0"))):
            folder.skipped.add("subject is not in train_sub_list.txt or test_sub_list.txt", path)
        else:
            label, slices = "live" if name[1] == "real" else "attack", {"camera": name[3]}
            yield Sample(str(path), label, name[4] or "", name[2], split=split, extra=slices)


LAYOUT = Layout("msu-mfsd", has("real/real_client*", "scene01/real/real_client*"), read)
