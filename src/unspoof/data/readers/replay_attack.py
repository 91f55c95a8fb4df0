"""Replay-Attack's grandtest protocol: every video but the enrolment ones."""

import re
from collections.abc import Iterator

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Folder, Layout, has

_LIVE = re.compile(r"client(?P<subject>\d+)_\w+_authenticate_(?P<lighting>[a-z]+)_\d+")
_ATTACK = re.compile(
    r"attack_(?P<species>print|mobile|highdef)_client(?P<subject>\d+)_\w+_(?P<lighting>[a-z]+)"
)


def read(folder: Folder) -> Iterator[Sample]:
    for part, split in (("train", "train"), ("devel", "dev"), ("test", "test")):
        for kind, label, pattern in (("real", "live", _LIVE), ("attack", "attack", _ATTACK)):
            for path in folder.media(folder.root / part / kind):
                if not (name := pattern.fullmatch(path.stem)):
                    folder.skipped.add("unexpected file name", path)
                    continue
                species = name.groupdict().get("species", "")
                slices = {"lighting": name["lighting"], "support": species and path.parent.name}
                yield Sample(str(path), label, species, name["subject"], split=split, extra=slices)


LAYOUT = Layout("replay-attack", has("*/real/client*_authenticate_*"), read)
