"""OULU-NPU: videos named phone_session_user_access. In its lists +1 is live."""

import re
from collections.abc import Iterator
from pathlib import Path

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Folder, Layout, has

_NAME = re.compile(r"([1-6])_([1-3])_(\d\d)_([1-5])")
_SPECIES = {"1": "", "2": "print", "3": "print", "4": "replay", "5": "replay"}
_PROTOCOLS = ("all", "1", "2", *(f"{number}-{fold}" for number in "34" for fold in "123456"))


def read(folder: Folder) -> Iterator[Sample]:
    protocol = folder.chosen_protocol(_PROTOCOLS, "all")
    for part in ("Train", "Dev", "Test"):
        for path, listed_live in _videos(folder, part, protocol):
            name = _NAME.fullmatch(path.stem)
            if not name:
                folder.skipped.add("unexpected file name", path)
            elif listed_live not in (None, name[4] == "1"):
                folder.skipped.add("name and list disagree on the label", path)
            else:
                label, slices = "live" if name[4] == "1" else "attack", {"phone": name[1]}
                slices["session"] = name[2]
                yield Sample(
                    str(path), label, _SPECIES[name[4]], name[3], split=part.lower(), extra=slices
                )


def _videos(folder: Folder, part: str, protocol: str) -> Iterator[tuple[Path, bool | None]]:
    videos = folder.root / f"{part}_files"
    if protocol == "all":
        yield from ((path, None) for path in folder.media(videos))
        return
    number, _, fold = protocol.partition("-")
    name = f"{part}_{fold}.txt" if fold else f"{part}.txt"
    file = folder.root / "Protocols" / f"Protocol_{number}" / name
    if not file.is_file():
        folder.skipped.add("list file is missing", file)
        return
    for line in folder.lines(file):
        if not (record := re.fullmatch(r"(\+?1|-1|-2)\s*,\s*(\S+)", line)):
            folder.skipped.add("malformed record", line)
        elif folder.existing(path := videos / f"{record[2]}.avi"):
            yield path, record[1][0] != "-"


LAYOUT = Layout("oulu-npu", has("Train_files", "Dev_files", "Test_files"), read, True)
