"""Does the ViT beat the CNN, and do unlabelled faces help? Repeat the command to resume.

python scripts/prepare_corpus.py CORPUS
python benchmarks/study.py CORPUS runs/study
"""

import argparse
import logging
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from common import corpus_rows, row

from unspoof.data.manifest import Sample, write_manifest
from unspoof.data.splits import evenly_spaced
from unspoof.evaluation.evaluate import Evaluation, evaluate
from unspoof.evaluation.paired import difference
from unspoof.evaluation.text import percent
from unspoof.file_names import DEV_SCORES_FILE
from unspoof.scoring.score import score
from unspoof.training.api import pretrain, train
from unspoof.training.config import FINE_TUNED

LABELLED_CLIPS = 0.3
MACHINE = {"workers": 0, "checkpoint_seconds": 300, "precision": "auto"}
BRIEF = MACHINE | {"epochs": 1, "dev_images": 20, "quantize": False}


def hide_labels(rows: list[Sample], seed: int) -> list[Sample]:
    """Keep the labels of a few whole clips of each class, and of as few portraits."""
    groups = defaultdict(set)
    for sample in rows:
        groups[sample.label, sample.source.rstrip("0123456789")].add(sample.clip or sample.group)
    rng, kept = random.Random(seed), set()
    for (label, _), names in sorted(groups.items()):
        chosen = rng.sample(sorted(names), round(LABELLED_CLIPS * len(names)))
        kept |= {(label, name) for name in chosen}
    return [s if (s.label, s.clip or s.group) in kept else replace(s, label="") for s in rows]


def few_labels(pool: list[Sample], seed: int, images: int) -> list[Sample]:
    """The rooms are half of the unlabelled faces, and never have a label."""
    rooms = [replace(s, label="") for s in pool if s.source.startswith("room")]
    rows = hide_labels([s for s in pool if not s.source.startswith("room")], seed)
    hidden = evenly_spaced([s for s in rows if not s.label], images // 2)
    return [*(s for s in rows if s.label), *hidden, *evenly_spaced(rooms, images // 2)]


def arms(manifest: Path, folder: Path, seed: int, images: int) -> Iterator[tuple[str, Path]]:
    """Arms (a) to (d). All get the same crop, augmentation and number of labelled images."""
    cnn = BRIEF | {"seed": seed, "simulate": 0, "augment": "camera"}
    cnn |= {"epoch_images": images, "batch_size": 8}
    # The head's first fit sees labelled images too, so they come out of the same budget.
    vit = FINE_TUNED | cnn | {"probe_images": images // 4, "epoch_images": images - images // 4}
    dino = MACHINE | {key: vit[key] for key in ("seed", "epochs", "batch_size")}
    dino |= {key: vit[key] for key in ("crop_scale", "crop_aspect")} | {"epoch_images": images // 2}
    # So short a run needs a quicker teacher, or it would end where it began.
    dino["teacher_momentum"] = 1 - min(4 * 8 / dino["epoch_images"], 0.5)
    yield "(c) DINOv2", train(manifest, folder / "vit", **vit)
    init = pretrain(manifest, folder / "dino", **dino)
    yield "(d) with DINO first", train(manifest, folder / "dino-vit", init=init, **vit)
    student = {"rounds": 1, "unlabelled_ratio": 1, "confidence": 0.6}
    train(manifest, folder / "b2", "noisy-student", **cnn, **student)
    yield "(a) EfficientNet-B2", folder / "b2/round0"
    yield "(b) with noisy student", folder / "b2"


def runs(
    pool: list[Sample], dev: list[Sample], args: argparse.Namespace
) -> Iterator[tuple[str, int, Path]]:
    out, images = args.out, args.images
    for seed in range(args.seeds):
        write_manifest([*few_labels(pool, seed, images), *dev], manifest := out / f"seed{seed}.csv")
        for name, folder in arms(manifest, out / f"seed{seed}", seed, images):
            yield name, seed, folder
    if args.paper:
        write_manifest([*pool, *dev], manifest := out / "all_labels.csv")
        folder = train(manifest, out / "paper", "paper", epoch_images=images, **BRIEF)
        yield "(e) paper preset", 0, folder


def tested(folder: Path, manifest: Path) -> Evaluation:
    """At the equal-error threshold of the dev webcams."""
    if not (file := folder / f"{manifest.stem}_scores.csv").exists():
        score(manifest, file, model=folder)
    return evaluate(file, criterion="eer", dev=folder / DEV_SCORES_FILE)


def cells(found: dict[str, Evaluation]) -> Iterator[str]:
    for test, evaluation in found.items():
        keys = ("bpcer",) if test == "rooms" else ("apcer_pooled", "bpcer", "hter", "eer")
        yield from (percent(evaluation.figures[key]) for key in keys)


def change(own: Evaluation, other: Evaluation) -> str:
    """In points of HTER, or of BPCER where there are no attacks, with a paired 95% interval."""
    pair = difference(own, other)
    key = "hter" if "hter" in pair["differences"] else "bpcer"
    low, high = pair["intervals"][key]
    return f"{100 * pair['differences'][key]:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=int, default=1500, help="Labelled images that each sees.")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--paper", action="store_true", help="Also run the paper's own settings.")
    parser.add_argument("--dev", type=int, default=200, help="Dev photos.")
    parser.add_argument("--test", type=int, default=300, help="Photos from the test webcams.")
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("unspoof").setLevel(logging.INFO)
    corpus = args.corpus
    pool = [
        s for s in corpus_rows(corpus, "train", "", "classifier") if s.extra["framing"] == "full"
    ]
    dev = evenly_spaced(corpus_rows(corpus, "dev", "webcam"), args.dev)
    celeba = (s for split in ("dev", "test") for s in corpus_rows(corpus, split, "celeba_spoof"))
    held_out = {
        "webcams": evenly_spaced(corpus_rows(corpus, "test", "webcam"), args.test),
        "celeba": [replace(sample, split="test") for sample in celeba],
        "rooms": evenly_spaced(corpus_rows(corpus, "test", "room"), args.test // 4),
    }
    tests = {name: args.out / f"{name}.csv" for name in held_out}
    for name, samples in held_out.items():
        write_manifest(samples, tests[name])
    rates = ("APCER", "BPCER", "HTER", "EER")
    header = (f"{test} {rate}" for test in ("Webcams", "CelebA-Spoof") for rate in rates)
    row("Model", "Seed", *header, "Rooms BPCER")
    results = {}
    for name, seed, folder in runs(pool, dev, args):
        results[name[1], seed] = found = {test: tested(folder, tests[test]) for test in tests}
        row(name, seed, *cells(found))
    row("Difference", "Seed", "Webcams HTER", "CelebA-Spoof HTER", "Rooms BPCER")
    for (first, second), seed in product(("db", "ca", "ba", "dc"), range(args.seeds)):
        changes = (change(results[first, seed][t], results[second, seed][t]) for t in tests)
        row(f"({first}) minus ({second})", seed, *changes)


if __name__ == "__main__":
    main()
