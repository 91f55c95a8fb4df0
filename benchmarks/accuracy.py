"""The model card's figures, through `Checker` and counted by verdict.

python benchmarks/accuracy.py CORPUS --model default --split test
"""

import argparse
import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from common import corpus_rows, jpeg, row, share
from PIL import Image, ImageEnhance, ImageOps

from unspoof import Box, Checker, Result
from unspoof.data.manifest import Sample
from unspoof.data.splits import evenly_spaced
from unspoof.evaluation.intervals import wilson
from unspoof.evaluation.rates import error_rates
from unspoof.evaluation.scores import Column, ScoreTable
from unspoof.inference.finder import SMALLEST_FACE
from unspoof.inference.predictor import Predictor, open_model
from unspoof.media.images import load_photo
from unspoof.parallel import ordered_map, usable_cores
from unspoof.scoring.degrade import add_noise

Change = Callable[[Checker, Image.Image, Box], Result]


def checked(checker: Checker, rows: Sequence[Sample]) -> list[Result]:
    return list(checker.check_many(sample.path for sample in rows))


def changed(checker: Checker, rows: Sequence[Sample], change: Change) -> list[Result]:
    def check(sample: Sample) -> Result:
        assert sample.box
        return change(checker, load_photo(sample.path, None).image, sample.box)

    return list(ordered_map(check, rows, usable_cores()))


def errors(rows: Sequence[Sample], accepted: Sequence[object]) -> list[str]:
    """APCER, BPCER and ACER."""
    pairs = list(zip(rows, map(bool, accepted), strict=True))
    attacks = [live for sample, live in pairs if sample.label == "attack"]
    lives = [not live for sample, live in pairs if sample.label == "live"]
    acer = f"{(np.mean(attacks) + np.mean(lives)) / 2:.2%}" if attacks and lives else "-"
    return [share(flags) if flags else "-" for flags in (attacks, lives)] + [acer]


def intervals(rows: Sequence[Sample], accepted: Sequence[object]) -> list[str]:
    """For APCER and BPCER, resampling whole clips."""
    columns = {name: column([getattr(s, name) for s in rows]) for name in ("label", "clip")}
    table = ScoreTable(np.array([bool(answer) for answer in accepted], float), columns)
    found = error_rates(table, 0.5)["intervals"]
    return [
        "{:.1%} to {:.1%}".format(*found[name]) if name in found else "-"
        for name in ("apcer", "bpcer")
    ]


def column(cells: Sequence[str]) -> Column:
    names, codes = np.unique(cells, return_inverse=True)
    return Column(codes, names.tolist())


def by_source(corpus: Path, checker: Checker, split: str, stride: int, source: str) -> None:
    with (corpus / "peer_scores.csv").open() as file:
        peers = {str(corpus / line["path"]): line for line in csv.DictReader(file)}
    rows = [
        s for s in corpus_rows(corpus, split, source) if s.path in peers or s.source == "us_house"
    ]
    rows = [s for number, s in enumerate(rows) if not s.clip or number % stride == 0]
    groups = defaultdict(list)
    for sample, result in zip(rows, checked(checker, rows), strict=True):
        groups[sample.source if sample.clip else "portraits"].append((sample, result))
        if sample.source.startswith("webcam"):
            groups["webcams"].append((sample, result))
    row(
        "Photos",
        "APCER",
        "BPCER",
        "ACER",
        "95% APCER",
        "BPCER",
        "MiniFASNet APCER",
        "BPCER",
        "ACER",
    )
    for name, pairs in sorted(groups.items()):
        known = [sample for sample, _ in pairs if sample.path in peers]
        theirs = [float(peers[sample.path]["minifasnet"]) >= 0.5 for sample in known]
        ours = [sample for sample, _ in pairs], [result for _, result in pairs]
        row(name, *errors(*ours), *intervals(*ours), *errors(known, theirs))
    for name, pairs in sorted(groups.items()):
        row(
            name,
            dict(Counter(r.reason or r.verdict for s, r in pairs if s.label == "live" and not r)),
        )
    several = corpus_rows(corpus, split, source, "several_faces")[::stride]
    row("several faces", *errors(several, checked(checker, several)))


def window(image: Image.Image, face: Box, width: float, height: float) -> Image.Image:
    x, y = face.centre
    box = Box(x - width / 2, y - height / 2, width, height)
    return image.crop(box.rounded().clipped(image.size).corners)


def selfie(checker: Checker, image: Image.Image, face: Box) -> Result:
    width = face.w / np.random.default_rng(int(face.x + face.y) % 1000).uniform(0.4, 0.6)
    return checker.check(window(image, face, width, width * 4 / 3))


def dim(checker: Checker, image: Image.Image, face: Box) -> Result:
    dark = ImageEnhance.Brightness(image).enhance(0.45)
    return checker.check(add_noise(dark, 5, np.random.default_rng(0)))


STEADY: dict[str, Change] = {
    "box moved 15%": lambda c, image, face: c.check(
        image, face.moved(0.15 * face.w, -0.15 * face.h)
    ),
    "box scaled 15%": lambda c, image, face: c.check(
        image, face.grown(1.15 if face.x % 2 else 0.85)
    ),
    "JPEG quality 60": lambda c, image, face: c.check(jpeg(image, 60)),
    "half size": lambda c, image, face: c.check(image.reduce(2)),
    "mirrored": lambda c, image, face: c.check(ImageOps.mirror(image)),
}


FRAMINGS: dict[str, Change] = {
    "as they are": lambda c, image, _: c.check(image),
    "bars above and below": lambda c, image, _: c.check(jpeg(ImageOps.pad(image, (640, 640)))),
    "bars at the sides": lambda c, image, _: c.check(jpeg(ImageOps.pad(image, (1500, 480)))),
    "turned left": lambda c, image, _: c.check(image.rotate(90, expand=True)),
    "turned right": lambda c, image, _: c.check(image.rotate(-90, expand=True)),
}


def under_changes(corpus: Path, checker: Checker, split: str, count: int) -> None:
    full = [s for s in corpus_rows(corpus, split) if s.extra["framing"] == "full"]
    lives, attacks = (
        evenly_spaced([s for s in full if s.label == x], count) for x in ("live", "attack")
    )
    row("selfie crop", *errors(lives, changed(checker, lives, selfie)))
    for name, tight in {
        "1.3 times the box": lambda c, image, f: c.check(window(image, f, 1.3 * f.w, 1.3 * f.h)),
        "square of 1.3 faces": lambda c, image, f: c.check(window(image, f, 1.3 * f.h, 1.3 * f.h)),
    }.items():
        row(name, *errors(attacks, changed(checker, attacks, tight)))
    rows = evenly_spaced(full, count)
    dimmed = changed(checker, rows, dim)
    fates = Counter(
        r.reason or r.verdict for s, r in zip(rows, dimmed, strict=True) if s.label == "live"
    )
    row("dim and noisy", *errors(rows, dimmed), dict(fates))
    webcams = evenly_spaced([s for s in full if s.source.startswith("webcam")], 2 * count)
    for name, change in FRAMINGS.items():
        row(f"webcams, {name}", *errors(webcams, changed(checker, webcams, change)))
    before = [result.verdict for result in checked(checker, rows)]
    row("Change", "Flips between live and attack", "Changes at all")
    for name, change in STEADY.items():
        after = [result.verdict for result in changed(checker, rows, change)]
        pairs = [{old, new} for old, new in zip(before, after, strict=True)]
        row(
            name,
            share([p == {"live", "attack"} for p in pairs]),
            share([len(p) > 1 for p in pairs]),
        )


def fairness(corpus: Path, model: str, split: str) -> None:
    rows = [s for part in sorted({"dev", split}) for s in corpus_rows(corpus, part, "fairface")]
    ungated = Checker(model, gates=False, threads=1)
    results = list(ordered_map(lambda s: ungated.check(s.path, s.box), rows, usable_cores()))
    gated = checked(Checker(model), rows)
    row(
        "FairFace group",
        "Rejected, gates off",
        "95% interval",
        "Others",
        "Undecided, gates off",
        "on",
    )
    for column in ("race", "gender", "age"):
        for value in sorted({sample.extra[column] for sample in rows}):
            own = [n for n, sample in enumerate(rows) if sample.extra[column] == value]
            rejected = [not results[n] for n in own]
            others = [not r for s, r in zip(rows, results, strict=True) if s.extra[column] != value]
            interval = "{:.1%} to {:.1%}".format(*wilson(sum(rejected), len(own)))
            undecided = (
                np.mean([r[n].verdict == "undecided" for n in own]) for r in (results, gated)
            )
            row(
                value,
                share(rejected),
                interval,
                f"{np.mean(others):.1%}",
                *(f"{u:.1%}" for u in undecided),
            )


def finder(corpus: Path, checker: Checker, model: str, split: str, stride: int) -> None:
    faces = defaultdict(list)
    for sample in corpus_rows(corpus, split, table="faces"):
        faces[sample.path] += [sample.box] if sample.box else []
    predictor = Predictor(*open_model(model), threads=1)

    def recalled(own: Predictor, path: str) -> list[tuple[bool, bool]]:
        """For each face in range: whether it is found, and whether even its width is in range."""
        frame = own.load(path)
        found, smallest = own.finder.find(frame.image), SMALLEST_FACE * min(frame.image.size)
        wanted = (box.scaled(frame.scale) for box in faces[path])
        return [
            (any(f.iou(box) >= 0.4 for f in found), box.w >= smallest)
            for box in wanted
            if max(box[2:]) >= smallest
        ]

    photos = [path for path in faces if faces[path]][::stride]
    hits = [hit for own in predictor.map(recalled, photos) for hit in own]
    row("faces found", share([found for found, _ in hits]))
    row("faces found, a tenth of the frame wide", share([found for found, wide in hits if wide]))
    empty = list(checker.check_many(path for path in faces if not faces[path]))
    names = [Path(result.source or "").name for result in empty if result]
    row("no face, called live", share([bool(result) for result in empty]), *names)
    row("no face, but one reported", share([bool(result.faces) for result in empty]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    parser.add_argument("--stride", type=int, default=1, help="Take every nth frame of a burst.")
    parser.add_argument("--source", default="", help="Limit the table by source to this one.")
    parser.add_argument("--changed", type=int, default=250, help="Photos for each change.")
    parser.add_argument("--only", nargs="+", default=["sources", "finder", "changes", "fairness"])
    args = parser.parse_args()
    checker = Checker(args.model, threads=1)
    parts = {
        "sources": lambda: by_source(args.corpus, checker, args.split, args.stride, args.source),
        "finder": lambda: finder(args.corpus, checker, args.model, args.split, args.stride),
        "changes": lambda: under_changes(args.corpus, checker, args.split, args.changed),
        "fairness": lambda: fairness(args.corpus, args.model, args.split),
    }
    for name in args.only:
        parts[name]()


if __name__ == "__main__":
    main()
