"""Bursts encoded as H.264: whole clips against their single frames, splices, and the stream.

python benchmarks/clips.py CORPUS --model default --split test
"""

import argparse
import io
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import av
from common import corpus_rows, row, share

from unspoof import Checker
from unspoof.data.splits import evenly_spaced
from unspoof.media.images import load_photo

FPS = 6
FRAMES = 4 * FPS


def encode(paths: Sequence[str]) -> bytes:
    buffer = io.BytesIO()
    with av.open(buffer, "w", "mp4") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "23"})
        stream.width, stream.height = 640, 480
        for path in paths:
            container.mux(stream.encode(av.VideoFrame.from_image(load_photo(path).image)))
        container.mux(stream.encode())
    return buffer.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", default="test")
    parser.add_argument("--clips", type=int, default=8, help="For each camera and label.")
    args = parser.parse_args()
    checker, bursts, pieces = Checker(args.model), defaultdict(list), defaultdict(list)
    for sample in corpus_rows(args.corpus, args.split, "webcam"):
        bursts[sample.source, sample.label, sample.clip].append(sample.path)
    for (source, label, _), paths in bursts.items():
        starts = range(0, len(paths) - FRAMES + 1, FRAMES)
        pieces[source, label] += [sorted(paths)[start : start + FRAMES] for start in starts]
    pieces = {key: evenly_spaced(own, args.clips) for key, own in pieces.items()}
    for label in ("live", "attack"):
        own = [paths for (_, kind), each in pieces.items() if kind == label for paths in each]
        results = [checker.check(encode(paths)) for paths in own]
        frames = [frame for result in results for frame in result.frames]
        wrong = ([bool(r) != (label == "live") for r in each] for each in (results, frames))
        row(label, "errors by clip, then by frame", *map(share, wrong))
    splices, changes = [], [0, 0]
    for source in {source for source, _ in pieces}:
        for number, pair in enumerate(
            zip(pieces[source, "live"], pieces[source, "attack"], strict=False)
        ):
            (live, attack), cut = pair, number * 7 % (FRAMES + 1)
            splices.append(bool(checker.check(encode(live[:cut] + attack[:FPS] + live[cut:]))))
        for paths in (*pieces[source, "live"][:2], *pieces[source, "attack"][:2]):
            stream = checker.stream()
            steady = [stream.update(path, n / FPS) for n, path in enumerate(paths)]
            for kind, results in enumerate((list(checker.check_many(paths)), steady)):
                changes[kind] += sum(bool(a) != bool(b) for a, b in pairwise(results[2:]))
    row("splices with one second of attack, called live", share(splices))
    row("changes to or from live: single frames, then the stream", *changes)


if __name__ == "__main__":
    main()
