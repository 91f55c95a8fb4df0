"""Time and memory beside MiniFASNet and the paper's network, in one run on an idle Linux machine.

python benchmarks/speed.py CORPUS PEER_FOLDER
"""

import argparse
import compileall
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import av
import numpy as np
import timm
import torch
from common import FORM, UNSPOOF, connect, corpus_rows, form_body, jpeg, row, serving
from peer import Peer
from PIL import Image

from unspoof import EXAMPLE, Checker
from unspoof.data.manifest import read_manifest
from unspoof.data.splits import evenly_spaced
from unspoof.inference.predictor import open_model
from unspoof.inference.spec import SHIPPED_NAMES
from unspoof.inference.temporal.policies import SAMPLES_A_SECOND
from unspoof.media.images import load_photo
from unspoof.media.sampling import covering
from unspoof.media.video import Video
from unspoof.parallel import usable_cores
from unspoof.scoring.degrade import add_noise
from unspoof.training.config import VITS, TrainConfig, preset_config
from unspoof.training.datasets.classifier import ClassifierExamples
from unspoof.training.datasets.draws import Draws

_PEAK = (
    "import sys, unspoof; from common import memory_mb; from itertools import cycle, islice\n"
    "paths = islice(cycle(sys.argv[3:]), int(sys.argv[2]))\n"
    "for _ in unspoof.Checker(sys.argv[1], threads=1).check_many(paths): pass\n"
    "print(round(memory_mb('self', 'VmHWM')))"
)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each job's median time. Taking turns lets drift touch them all alike."""
    times = [[seconds(job) for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, np.median(times, axis=0).tolist(), strict=True))


def latency(title: str, photos: Sequence[bytes], peer_folder: Path, with_paper: bool) -> None:
    """Contenders take turns, ten photos at a time, so that drift touches them all alike."""
    threads = sorted({1, min(usable_cores(), 4)})
    peers = {f"peer {pair}": Peer(peer_folder, *pair) for pair in product(threads, threads)}
    contenders = {name: peer.score for name, peer in peers.items()}
    contenders |= {model: Checker(model).check for model in SHIPPED_NAMES}
    if with_paper:
        network = timm.create_model(VITS["vit-s"], img_size=266, num_classes=2).eval()
        pixels = torch.randn(1, 3, 266, 266)
        contenders["paper's network"] = torch.inference_mode()(lambda _: network(pixels))
    times = defaultdict(list)
    for start, (name, check) in product(range(0, len(photos), 10), contenders.items()):
        if name in peers:
            peers[name].prepare()
        check(photos[start])
        times[name] += [seconds(partial(check, photo)) for photo in photos[start : start + 10]]
    best = min(median(times[name]) for name in peers)
    for name, own in times.items():
        spread = f"mean {1000 * np.mean(own):.1f}, 95% under {1000 * np.quantile(own, 0.95):.1f}"
        middle = median(own)
        row(title, name, f"{1000 * middle:.1f} ms", f"{middle / best:.2f} of the best peer", spread)


def throughput(model: str, photos: Sequence[bytes], folder: Path) -> None:
    folder.mkdir()
    for number, photo in enumerate(photos):
        (folder / f"{number}.jpg").write_bytes(photo)
    checker = Checker(model, threads=1)
    command = [*UNSPOOF, "check", "--json", "--model", model, str(folder)]

    def client(url: str, share: Sequence[bytes]) -> None:
        connection = connect(url)
        for photo in share:
            connection.request("POST", "/v1/check", form_body(photo), FORM)
            assert (
                b'"score"' in (answer := connection.getresponse()).read() and answer.status == 200
            )

    with serving("--model", model) as (url, _), ThreadPoolExecutor(8) as pool:
        shares = [photos[start::8] for start in range(8)]
        ways = {
            "Python": lambda: list(checker.check_many(sorted(folder.iterdir()))),
            "command line": lambda: subprocess.run(command, capture_output=True),
            "HTTP, 8 clients": lambda: list(pool.map(partial(client, url), shares)),
        }
        times = in_turns(ways, 3)
    for name, spent in times.items():
        ratio = times["Python"] / spent
        row(model, name, f"{len(photos) / spent:.0f} photos/s", f"{ratio:.0%} of Python")


def clip(frames: Sequence[Image.Image], file: Path) -> None:
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"})
        context = stream.codec_context
        context.width, context.height, context.bit_rate = 1920, 1080, 10_000_000
        for image in frames:
            wide = av.VideoFrame.from_image(image.crop((0, 60, 640, 420)))
            container.mux(stream.encode(wide.reformat(1920, 1080, "yuv420p")))
        container.mux(stream.encode())

    def decode() -> None:
        with av.open(str(file)) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            deque(container.decode(video=0), 0)

    for model in SHIPPED_NAMES:
        checker = Checker(model)
        side = open_model(model)[1].crop.working_side
        judged = [own.to_frame(side).image for own in covering(Video(file), SAMPLES_A_SECOND)]
        jobs = {"whole": partial(checker.check, file), "decode": decode}
        jobs["checks"] = partial(lambda own, images: list(own.check_many(images)), checker, judged)
        over_its_parts(model, "10 s of 1080p H.264", in_turns(jobs, 3))


def large_photo(photo: bytes) -> None:
    def decode() -> None:
        with Image.open(io.BytesIO(photo)) as image:
            image.draft(None, (480, 480))
            image.load()

    for model in SHIPPED_NAMES:
        check, small = Checker(model).check, load_photo(photo).image.resize((640, 480))
        jobs = {"whole": partial(check, photo), "decode": decode, "checks": partial(check, small)}
        over_its_parts(model, "12 MP", in_turns(jobs, 15))


def over_its_parts(model: str, title: str, times: Mapping[str, float]) -> None:
    ratio = times["whole"] / (times["decode"] + times["checks"])
    row(
        model, title, f"{times['whole']:.3f} s", f"{ratio:.2f} times the bare decode and the checks"
    )


def processor() -> None:
    info = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.*)", info) or ["an unnamed processor"]
    row(name[0], f"{usable_cores()} cores", "with VNNI" if "_vnni" in info else "without VNNI")


def cold_start(photos: Sequence[str]) -> None:
    """Each turn has another photo, since only a doubtful one loads the full look."""
    # An install compiles the package, and an editable one may not have.
    compileall.compile_dir(EXAMPLE.parent, quiet=1)
    commands = {"imports": [sys.executable, "-c", "import onnxruntime, PIL.Image"]}
    for model in SHIPPED_NAMES:
        script = f"import sys, unspoof; unspoof.Checker({model!r}).check(sys.argv[1])"
        commands[f"{model}, Python"] = [sys.executable, "-c", script]
        commands[f"{model}, command line"] = [*UNSPOOF, "check", "--model", model]

    def run(command: Sequence[str], remaining: Iterator[str]) -> None:
        subprocess.run([*command, next(remaining)], capture_output=True)

    jobs = {name: partial(run, command, iter(photos)) for name, command in commands.items()}
    times = in_turns(jobs, len(photos))
    for name, spent in times.items():
        ratio = spent / times["imports"]
        row("cold start", name, f"{spent:.2f} s", f"{ratio:.1f} times the imports")


def memory(paths: Sequence[str], many: int) -> None:
    for count in (100, many):
        command = [sys.executable, "-c", _PEAK, "default", str(count), *paths]
        peak = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
        row("peak memory", f"{count} photos", f"{peak.strip()} MB")


def loader(corpus: Path) -> None:
    rows = [s for s in read_manifest(corpus / "samples.csv") if s.split == "train" and s.label]
    for preset in ("default", "paper", "tiny"):
        config = preset_config(preset, {})
        assert isinstance(config, TrainConfig)
        stream = Draws(ClassifierExamples(config, rows), 0)
        spent = sum(seconds(partial(stream.__getitem__, index)) for index in range(300))
        row("one loader core", preset, f"{300 / spent:.0f} images/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("peer", type=Path)
    parser.add_argument("--many", type=int, default=10_000, help="Photos in the long memory run.")
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    processor()
    rows = corpus_rows(args.corpus, "dev", "webcam")
    paths = [sample.path for sample in evenly_spaced(rows, 100)]
    photos = [Path(path).read_bytes() for path in paths]
    in_rooms = evenly_spaced(corpus_rows(args.corpus, "test", "room"), 100)
    rooms = [Path(sample.path).read_bytes() for sample in in_rooms]
    burst = sorted(sample.path for sample in rows if sample.label == "live")[:300]

    def large() -> list[bytes]:
        # Grain gives an enlarged frame the file size of a real phone photo.
        images = (Image.open(path).resize((4032, 3024)) for path in evenly_spaced(paths, 5))
        return [jpeg(add_noise(image, 3, np.random.default_rng(0))) for image in images] * 4

    with tempfile.TemporaryDirectory() as scratch:
        parts = {
            "small": lambda: latency("640x480", photos, args.peer, with_paper=True),
            "rooms": lambda: latency("live, in rooms", rooms, args.peer, with_paper=False),
            "large": lambda: latency("12 MP", large(), args.peer, with_paper=False),
            "default": lambda: throughput("default", photos * 5, Path(scratch, "default")),
            "fast": lambda: throughput("fast", photos * 10, Path(scratch, "fast")),
            "parts": lambda: large_photo(large()[0]),
            "clip": lambda: clip([Image.open(path) for path in burst], Path(scratch, "clip.mp4")),
            "cold": lambda: cold_start(evenly_spaced(paths, 11)),
            "memory": lambda: memory(paths, args.many),
            "loader": lambda: loader(args.corpus),
        }
        for name in args.only or parts:
            parts[name]()


if __name__ == "__main__":
    main()
