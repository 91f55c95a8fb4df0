"""What the benchmarks share."""

import io
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image

from unspoof.data.manifest import Sample, read_manifest

UNSPOOF = [sys.executable, "-m", "unspoof"]
FORM = {"Content-Type": "multipart/form-data; boundary=unspoof-benchmark"}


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


def form_body(content: bytes) -> bytes:
    header = 'Content-Disposition: form-data; name="file"; filename="upload"'
    opening = f"--unspoof-benchmark\r\n{header}\r\n\r\n".encode()
    return opening + content + b"\r\n--unspoof-benchmark--\r\n"


def memory_mb(pid: int, field: str) -> float:
    """VmRSS (now) or VmHWM (peak) of a process, on Linux."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


@contextmanager
def server(*options: str) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """`unspoof serve` on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*UNSPOOF, "serve", "--port", str(port), *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/healthz"):
                    break
                time.sleep(0.1)
            yield process, port
        finally:
            process.terminate()
