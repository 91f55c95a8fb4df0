"""What the readers share."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from unspoof.data.manifest import Sample
from unspoof.errors import UnspoofError
from unspoof.media.formats import has_media_suffix, may_show_a_face, walk


@dataclass
class Tally:
    """How often each thing happened, with its first example."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, cause: str, example: object) -> None:
        self.counts[cause] += 1
        self.examples.setdefault(cause, str(example))


@dataclass
class Folder:
    """A data set being read. `skipped` counts records left out, `flawed` those kept."""

    root: Path
    protocol: str | None
    skipped: Tally
    flawed: Tally

    def lines(self, file: Path) -> list[str]:
        """The filled lines of a list file. A damaged byte spoils only its own line."""
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        return [line for line in map(str.strip, text.splitlines()) if line]

    def existing(self, path: str | Path) -> str:
        """The path if it holds something. Otherwise the empty string, and it counts as skipped."""
        try:
            if os.stat(path).st_size:
                return os.fspath(path)
            self.skipped.add("empty file", path)
        except (OSError, ValueError):
            self.skipped.add("listed file is missing", path)
        return ""

    def media(self, folder: Path) -> Iterator[Path]:
        for path in walk(folder) if folder.is_dir() else ():
            if not has_media_suffix(path):
                if may_show_a_face(path):
                    self.skipped.add("not named as a supported photo or video", path)
            elif self.existing(path):
                yield path

    def chosen_protocol(self, choices: Collection[str], default: str) -> str:
        if (self.protocol or default) not in choices:
            raise UnspoofError(
                f"{self.root} has no protocol '{self.protocol or default}': "
                f"choose from {', '.join(sorted(choices)) or 'none'}"
            )
        return self.protocol or default


@dataclass(frozen=True)
class Layout:
    name: str
    recognises: Callable[[Path], bool]
    read: Callable[[Folder], Iterable[Sample]]
    has_protocols: bool = False


def has(*patterns: str) -> Callable[[Path], bool]:
    """Recognise a folder by any one of these glob patterns."""
    return lambda root: any(next(root.glob(pattern), None) for pattern in patterns)
