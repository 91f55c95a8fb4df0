"""What the benchmarks share."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from unspoof.data.manifest import Sample, read_manifest

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import FORM, connect, form_body, serving  # noqa: F401

UNSPOOF = [sys.executable, "-m", "unspoof"]


def corpus_rows(corpus: Path, split: str, source: str = "", table: str = "samples") -> list[Sample]:
    rows = read_manifest(corpus / f"{table}.csv")
    return [row for row in rows if row.split == split and row.source.startswith(source)]


def jpeg(image: Image.Image, quality: int = 92) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags) / max(len(flags), 1):.2%} ({sum(flags)}/{len(flags)})"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def memory_mb(pid: int, field: str) -> float:
    """VmRSS (now) or VmHWM (peak) of a process, on Linux."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6
