"""Many clients and hostile uploads, against a server of its own on loopback. Linux only.

Each server is killed if it passes 3 GB or ten minutes.

python benchmarks/load.py CORPUS --requests 10000 --clients 32
"""

import argparse
import http.client
import io
import json
import random
import resource
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import av
from common import FORM, connect, corpus_rows, form_body, jpeg, memory_mb, row, serving
from PIL import Image

from unspoof import Checker
from unspoof.data.splits import evenly_spaced

_KILL_MB, _KILL_SECONDS = 3000, 600
_BOUND_MB = 1500


@contextmanager
def capped(*options: str) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """A server with few file descriptors, and a guard on its memory and time."""

    def guard() -> None:
        deadline = time.monotonic() + _KILL_SECONDS
        with suppress(OSError, StopIteration):
            while time.monotonic() < deadline and memory_mb(process.pid, "VmRSS") < _KILL_MB:
                time.sleep(0.05)
            process.kill()

    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (256, 256))
    with serving(*options, preexec_fn=limit, stderr=subprocess.DEVNULL) as (url, process):
        threading.Thread(target=guard, daemon=True).start()
        yield url, process


def mixed(args: argparse.Namespace, photos: Sequence[bytes]) -> bool:
    """Good and bad requests from many clients."""
    results = Checker(args.model).check_many(photos)
    good = [(form_body(p), 200, r.verdict, r.score) for p, r in zip(photos, results, strict=True)]
    unreadable = (b"", b"not a photo", photos[0][:4000], b"\0\0\0\x18ftypmp42" + bytes(500))
    bad = [(form_body(content), 422, "error", None) for content in unreadable]
    bad += [(b"not a form", 400, "error", None), (form_body(bytes(1_100_000)), 413, "error", None)]
    memory: list[float] = []

    def client(seed: int) -> Counter[str]:
        rng, outcomes = random.Random(seed), Counter[str]()
        connection = connect(url)
        for _ in range(seed, args.requests, args.clients):
            body, *expected = rng.choice(good if rng.random() < args.good else bad)
            connection.request("POST", "/v1/check", body, FORM)
            response = connection.getresponse()
            answer = json.loads(response.read())
            right = [response.status, answer["verdict"], answer["score"]] == expected
            outcomes[f"{response.status} {'right' if right else 'WRONG'}"] += 1
            memory.append(memory_mb(process.pid, "VmRSS"))
        return outcomes

    with capped("--model", args.model, "--max-upload-mb", "1") as (url, process):
        started = time.perf_counter()
        with ThreadPoolExecutor(args.clients) as pool:
            outcomes = sum(pool.map(client, range(args.clients)), Counter())
        row("seconds", f"{time.perf_counter() - started:.0f}")
    row("answers", dict(sorted(outcomes.items())))
    row("MB after each tenth", [round(memory[len(memory) * n // 10 - 1]) for n in range(1, 11)])
    return not process.returncode and not any("WRONG" in name for name in outcomes)


def post(url: str, content: bytes) -> tuple[str, float]:
    """The status with any reason code or verdict, and the seconds that it took."""
    started, connection = time.perf_counter(), connect(url)
    try:
        connection.request("POST", "/v1/check", form_body(content), FORM)
        answer = json.loads((response := connection.getresponse()).read())
    except ConnectionError:
        return "closed", time.perf_counter() - started
    outcome = answer["reason"] if answer["hint"] else answer["verdict"]
    return f"{response.status} {outcome}", time.perf_counter() - started


def video(images: Sequence[Image.Image], size: tuple[int, int], count: int) -> bytes:
    frames = [av.VideoFrame.from_image(i.resize(size)).reformat(format="yuv420p") for i in images]
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "refs": "16"})
        stream.width, stream.height = size
        for number in range(count):
            (frame := frames[number % len(frames)]).pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()


def large_uploads(photo: Image.Image) -> Iterator[tuple[str, bytes]]:
    def flat(kind: str, side: int, mode: str = "RGB", **options: object) -> tuple[str, bytes]:
        Image.new(mode, (side, side), "tan").save(buffer := io.BytesIO(), kind, **options)
        return f"{kind} of {side**2 / 1e6:.0f} MP", buffer.getvalue()

    yield flat("WEBP", 8940, method=0)
    yield flat("WEBP", 5600, "RGBA", method=0)
    yield flat("AVIF", 5600, speed=10)
    yield flat("TIFF", 5600, "RGBA", compression="tiff_deflate")
    yield flat("PNG", 7400, "RGBA", compress_level=1)
    yield flat("JPEG", 14_400, progressive=True)
    yield flat("JPEG", 11_000, progressive=True, subsampling=0)
    yield flat("BMP", 6000)
    yield "4K video", video([photo, photo.rotate(5)], (3840, 2160), 40)
    crowd, head = Image.new("RGB", (3840, 480)), photo.resize((160, 120))
    for place in range(96):
        crowd.paste(head, (place % 24 * 160, place // 24 * 120))
    yield "a crowd", jpeg(crowd)


def hostile(args: argparse.Namespace, photos: Sequence[bytes]) -> bool:
    """A photo's wait behind idle connections, long videos and large uploads."""
    images = [Image.open(io.BytesIO(photo)) for photo in photos]
    long, waits = form_body(video(images, (320, 240), 5000)), []

    def wait(behind: str) -> None:
        outcome, seconds = post(url, photos[0])
        waits.append(seconds if outcome.startswith("200") else float("inf"))
        row(f"a photo behind {behind}", f"{seconds:.2f} s", f"{peak():.0f} MB at most so far")

    def peak() -> float:
        return memory_mb(process.pid, "VmHWM")

    def start_videos() -> list[http.client.HTTPConnection]:
        for client in (clients := [connect(url) for _ in range(3)]):
            client.request("POST", "/v1/check", long, FORM)
        time.sleep(1)
        return clients

    with capped("--model", args.model) as (url, process), ThreadPoolExecutor(4) as pool:
        address = "127.0.0.1", int(url.rpartition(":")[2])
        idle = [socket.create_connection(address) for _ in range(270)]
        wait(f"{len(idle)} idle connections")
        clients = start_videos()
        wait("three running videos")
        for connection in (*clients, *idle):
            connection.close()
        wait("three abandoned videos")
        for name, content in large_uploads(images[0]):
            answers = pool.map(partial(post, url), [content] * 4)
            time.sleep(0.3)
            wait(f"four of {name}")
            row("", dict(Counter(outcome for outcome, _ in answers)))
        row("peak memory", f"{(megabytes := peak()):.0f} MB")
        clients, stopping = start_videos(), time.perf_counter()
    row("stop with three videos in hand", f"{(stop := time.perf_counter() - stopping):.0f} s")
    return max(waits) < 2 and megabytes < _BOUND_MB and stop < 30 and not process.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--good", type=float, default=0.4, help="Share of readable photos.")
    parser.add_argument("--only", choices=["mixed", "hostile"])
    args = parser.parse_args()
    rows = evenly_spaced(corpus_rows(args.corpus, "dev", "webcam"), 50)
    photos = [Path(sample.path).read_bytes() for sample in rows]
    parts = [part for part in (mixed, hostile) if args.only in (None, part.__name__)]
    raise SystemExit(sum(not part(args, photos) for part in parts))


if __name__ == "__main__":
    main()
