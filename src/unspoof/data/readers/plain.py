"""Plain folders: `live/` and `attack/`, or loose photos, which are unlabelled."""

from collections.abc import Iterator
from pathlib import Path

from unspoof.data.manifest import Sample, folder_label, folder_split, read_folder
from unspoof.data.readers.common import Folder, Layout
from unspoof.media.formats import may_show_a_face


def is_labelled(root: Path) -> bool:
    children = [child for child in root.iterdir() if child.is_dir()]
    children += [sub for child in children if folder_split(child.name) for sub in child.iterdir()]
    return any(folder_label(child.name) for child in children)


def read_labelled(folder: Folder) -> Iterator[Sample]:
    def skip(path: Path) -> None:
        cause = "outside live/ and attack/" if may_show_a_face(path) else "not a photo or video"
        folder.skipped.add(cause, path)

    return (sample for sample in read_folder(folder.root, skip) if folder.existing(sample.path))


def read_unlabelled(folder: Folder) -> Iterator[Sample]:
    for path in folder.media(folder.root):
        folder.flawed.add("no known layout and no live/ or attack/, so no label", path)
        # Photos in a folder named test or dev must still stay out of training.
        splits = map(folder_split, path.relative_to(folder.root).parts[:-1])
        yield Sample(str(path), split=next(filter(None, splits), ""))


LAYOUT = Layout("", is_labelled, read_labelled)
UNLABELLED_LAYOUT = Layout("", lambda root: True, read_unlabelled)
