"""Many clients, sessions and hostile uploads, against a server of its own on loopback. Linux only.

Each server is killed if it passes 3 GB or ten minutes.

python benchmarks/load.py CORPUS --requests 10000 --clients 32
"""

import argparse
import base64
import http.client
import io
import json
import math
import random
import resource
import socket
import statistics
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from itertools import chain, count, product
from pathlib import Path
from typing import Any

import av
import numpy as np
from common import FORM, connect, corpus_rows, form_body, jpeg, memory_mb, row, serving, share
from heads import head, obey, toward
from helpers import heic, portrait
from PIL import ExifTags, Image
from servers import redis_serving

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


class RefusedError(Exception):
    pass


def call(
    connection: http.client.HTTPConnection,
    method: str,
    path: str,
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
) -> tuple[dict[str, Any], float]:
    """A request that must succeed, and its milliseconds."""
    started = time.perf_counter()
    connection.request(method, path, body, headers or {})
    answer = (response := connection.getresponse()).read()
    if response.status >= 300:
        raise RefusedError(response.status, answer[:200])
    return json.loads(answer or "{}"), 1000 * (time.perf_counter() - started)


def spread(milliseconds: Sequence[float]) -> tuple[str, str]:
    return tuple(f"{value:.1f}" for value in np.percentile(milliseconds, (50, 95)))


@cache
def posed(yaw: float, pitch: float, seed: int) -> bytes:
    return jpeg(head(yaw, pitch, seed), 88)


def sit(url: str, times: dict[str, list[float]]) -> str:
    """One session of a willing person, at 10 frames a second. Gives its verdict."""

    def timed(name: str, *request: Any) -> dict[str, Any]:
        answer, milliseconds = call(connection, *request)
        times[name].append(milliseconds)
        return answer

    connection, pose = connect(url), (0, 0)
    session = timed("create a session", "POST", "/v1/sessions")
    path, token = f"/v1/sessions/{session['id']}", {"Authorization": f"Bearer {session['token']}"}
    created, prompt, started = time.perf_counter(), "look_ahead", None
    for number in count():
        sent, pose = time.perf_counter(), toward(pose, obey(prompt))
        try:
            frame = posed(*pose, number % 4)
            prompt = timed("a session's frame", "POST", f"{path}/frames", frame, token)["prompt"]
            started = started or sent
        except RefusedError as refusal:
            if refusal.args[0] not in (429, 503):  # The widget sends the next frame after these.
                return f"refused with {refusal.args[0]}"
        if prompt is None:
            break
        time.sleep(max(sent + 0.1 - time.perf_counter(), 0))
    times["wait to start"].append(1000 * (started - created))
    verdict = timed("read a session", "GET", path)["verdict"]
    timed("delete a session", "DELETE", path)
    return verdict


def routes(args: argparse.Namespace, photos: Sequence[bytes]) -> bool:
    """Each input and route, one request at a time, taking turns."""

    def as_json(photo: bytes) -> bytes:
        return json.dumps({"image": base64.b64encode(photo).decode()}).encode()

    ways = {
        "a form": ("", form_body, FORM),
        "a raw body": ("", bytes, {}),
        "JSON": ("", as_json, {"Content-Type": "application/json"}),
        "raw, faces=largest": ("?faces=largest", bytes, {}),
        "raw, threshold": ("?threshold=0.99", bytes, {}),
        "raw, box": ("?box={}", bytes, {}),
        "raw, aligned_face": ("?aligned_face=true", bytes, {}),
    }
    times: dict[str, list[float]] = defaultdict(list)
    with capped("--model", args.model) as (url, _):
        connection = connect(url)
        for photo in photos:
            if faces := call(connection, "POST", "/v1/check", photo)[0]["faces"]:
                for name, (query, encode, headers) in ways.items():
                    path = "/v1/check" + query.format(",".join(map(str, faces[0]["box"])))
                    times[name].append(call(connection, "POST", path, encode(photo), headers)[1])
        verdicts = [sit(url, times) for _ in range(3)]
    del times["wait to start"]
    row("request", "median ms", "95th percentile")
    for name, milliseconds in times.items():
        row(name, *spread(milliseconds))
    return set(verdicts) == {"live"}


def sessions(args: argparse.Namespace, _: Sequence[bytes]) -> bool:
    """Several people at once. Each loses the frames that the server is too busy for."""

    def person(number: int) -> list[str]:
        time.sleep(number * 0.37 % 2)  # So that neither their frames nor their prompts coincide.
        return [sit(url, times) for _ in range(2)]

    for prompt, seed in product(("turn_left", "turn_right", "look_up", "look_down"), range(4)):
        for pose in ((0, 0), toward((0, 0), obey(prompt)), obey(prompt)):
            posed(*pose, seed)
    columns = "median ms", "95th percentile", "frames a second", "longest wait to start, s"
    row("store", "at once", *columns, "live", "peak MB")
    passed = True
    for store in ("memory", "redis"):
        with ExitStack() as stack:
            options = ("--store", stack.enter_context(redis_serving())) if store == "redis" else ()
            url, process = stack.enter_context(capped("--model", args.model, *options))
            for people in args.sessions:
                times: dict[str, list[float]] = defaultdict(list)
                with ThreadPoolExecutor(people) as pool:
                    verdicts = list(chain.from_iterable(pool.map(person, range(people))))
                frames, live = times["a session's frame"], [v == "live" for v in verdicts]
                rate = 1000 / statistics.fmean(max(milliseconds, 100) for milliseconds in frames)
                peak = memory_mb(process.pid, "VmHWM")
                pace = f"{rate:.1f}", f"{max(times['wait to start']) / 1000:.1f}"
                row(store, people, *spread(frames), *pace, share(live), f"{peak:.0f}")
                passed &= peak < _BOUND_MB and statistics.fmean(live) >= 0.95
    return passed


def post(url: str, content: bytes, query: str = "") -> tuple[str, float]:
    """The status with any reason code or verdict, and the seconds that it took."""
    started, connection = time.perf_counter(), connect(url, _KILL_SECONDS)
    try:
        connection.request("POST", f"/v1/check{query}", content)
        answer = json.loads((response := connection.getresponse()).read())
    except ConnectionError:
        return "closed", time.perf_counter() - started
    outcome = answer["reason"] if answer["hint"] else answer["verdict"]
    return f"{response.status} {outcome}", time.perf_counter() - started


def video(images: Sequence[Image.Image], size: tuple[int, int], length: int) -> bytes:
    frames = [av.VideoFrame.from_image(i.resize(size)).reformat(format="yuv420p") for i in images]
    with av.open(buffer := io.BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast", "refs": "16"})
        stream.codec_context.width, stream.codec_context.height = size
        for number in range(length):
            (frame := frames[number % len(frames)]).pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return buffer.getvalue()


def large_uploads(photo: Image.Image) -> Iterator[tuple[str, int, bytes, str]]:
    """Each with its due status and query. The sizes that fit are those in docs/service.md."""

    def flat(kind: str, megapixels: int, mode: str = "RGB", **options: Any) -> bytes:
        side, exif = math.isqrt(megapixels * 10**6) // 2 * 2, Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        image, buffer = Image.new(mode, (side, side), "tan"), io.BytesIO()
        if kind == "HEIC":
            return heic(image)
        image.save(buffer, kind, exif=exif.tobytes(), **options)
        return buffer.getvalue()

    small_box = "?box=0,0,20,20&explain=true&preview=true"
    for kind, megapixels, status, query, mode, options in (
        ("WEBP", 79, 413, "", "RGB", {"method": 0}),
        ("WEBP", 38, 200, "", "RGBA", {"method": 0}),
        ("PNG", 50, 200, "", "RGBA", {"compress_level": 1}),
        ("PNG", 50, 200, small_box, "RGBA", {"compress_level": 1}),
        ("HEIC", 50, 200, "", "RGB", {}),
        ("AVIF", 30, 200, "", "RGBA", {"speed": 10, "subsampling": "4:4:4"}),
        ("TIFF", 30, 200, "", "RGBA", {"compression": "tiff_deflate", "strip_size": 2**30}),
        ("BMP", 30, 200, "", "RGB", {}),
        ("JPEG", 207, 200, "", "RGB", {}),
        ("JPEG", 207, 413, small_box, "RGB", {}),
        ("JPEG", 207, 413, "", "RGB", {"progressive": True}),
        ("JPEG", 108, 200, "", "RGB", {"progressive": True, "subsampling": 0}),
    ):
        name = f"{'progressive ' * ('progressive' in options)}{kind} of {megapixels} MP"
        yield name, status, flat(kind, megapixels, mode, **options), query
    clip = video([photo, photo.rotate(5)], (3840, 2160), 24)
    yield "4K video", 200, clip, "?best_frame=true"
    yield "4K video", 200, clip, small_box
    x, y, w, h = Checker().check(photo).faces[0].box
    face = photo.crop((x - w / 3, y - h / 3, x + 4 * w / 3, y + 4 * h / 3)).resize((150, 160))
    crowd = Image.new("RGB", (1800, 480))
    for place in range(36):
        crowd.paste(face, (place % 12 * 150, place // 12 * 160))
    yield "a crowd", 200, jpeg(crowd), ""
    yield "a crowd", 200, jpeg(crowd), "?faces=largest"


def behind_full_buffers(url: str, content: bytes, query: str) -> bool:
    """Whether an upload is judged while the largest that is allowed has nearly arrived."""
    with closing(connect(url)) as holder:
        holder.request("POST", "/v1/check", None, {"Content-Length": "200000000"})
        holder.send(bytes(199_000_000))
        return post(url, content, query)[0].startswith("200")


def hostile(args: argparse.Namespace, photos: Sequence[bytes]) -> bool:
    """A photo's wait behind idle connections, long videos and large uploads."""
    images = [Image.open(io.BytesIO(photo)) for photo in photos]
    long, waits, right = form_body(video(images, (320, 240), 5000)), [], True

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
        for name, status, content, query in large_uploads(portrait()):
            answers = pool.map(partial(post, url, query=query), [content] * 4)
            time.sleep(0.3)
            wait(f"four of {name}{query}")
            row("", dict(outcomes := Counter(outcome for outcome, _ in answers)))
            right &= {outcome[:3] for outcome in outcomes} - {"503", "clo"} == {str(status)}
            if "box" in query and status == 200:
                right &= behind_full_buffers(url, content, query)
        row("peak memory", f"{(megabytes := peak()):.0f} MB")
        clients, stopping = start_videos(), time.perf_counter()
    row("stop with three videos in hand", f"{(stop := time.perf_counter() - stopping):.0f} s")
    bounded = max(waits) < 2 and megabytes < _BOUND_MB and stop < 30
    return right and bounded and not process.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--good", type=float, default=0.4, help="Share of readable photos.")
    parser.add_argument(
        "--sessions", type=int, nargs="+", default=[1, 4, 8, 16, 32], help="At once."
    )
    parts = mixed, routes, sessions, hostile
    parser.add_argument("--only", choices=[part.__name__ for part in parts])
    args = parser.parse_args()
    rows = evenly_spaced(corpus_rows(args.corpus, "dev", "webcam"), 50)
    photos = [Path(sample.path).read_bytes() for sample in rows]
    chosen = [part for part in parts if args.only in (None, part.__name__)]
    raise SystemExit(sum(not part(args, photos) for part in chosen))


if __name__ == "__main__":
    main()
