"""Does the ViT beat the CNN, and do unlabelled faces help? Repeat the command to resume.

python benchmarks/study.py CORPUS runs/study
"""

import argparse
import logging
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from common import corpus_rows, row

from unspoof.data.manifest import Sample, write_manifest
from unspoof.data.splits import evenly_spaced
from unspoof.evaluation.evaluate import evaluate
from unspoof.evaluation.text import percent
from unspoof.file_names import TEST_SCORES_FILE
from unspoof.scoring.score import score
from unspoof.training.api import pretrain, train

LABELLED_CLIPS = 0.3
SEEDS = (0, 1)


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


def run_seed(manifest: Path, folder: Path, seed: int, images: int) -> dict[str, Path]:
    """Arms (a) to (d). All get the same crop, augmentation and number of labelled images."""
    shared = {"seed": seed, "dev_images": 40, "simulate": 0, "augment": "camera", "quantize": False}
    cnn = shared | {"epochs": 1, "epoch_images": images, "batch_size": 8}
    # The head's first fit sees labelled images too, so they come out of the same budget.
    vit = cnn | {"probe_images": images // 4, "epoch_images": images - images // 4}
    student = {"rounds": 1, "unlabelled_ratio": 1, "confidence": 0.6}
    dino = {"seed": seed, "epochs": 1, "epoch_images": images // 2, "batch_size": 8}
    # So short a run needs a quicker teacher, or it would end where it began.
    dino["teacher_momentum"] = 1 - min(4 * 8 / dino["epoch_images"], 0.5)
    train(manifest, folder / "b2", "noisy-student", **cnn, **student)
    init = pretrain(manifest, folder / "dino", **dino)
    return {
        "(a) EfficientNet-B2": folder / "b2/round0",
        "(b) with noisy student": folder / "b2",
        "(c) DINOv2": train(manifest, folder / "vit", **vit),
        "(d) with DINO first": train(manifest, folder / "dino-vit", init=init, **vit),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("out", type=Path)
    parser.add_argument("--images", type=int, default=1500, help="Labelled images that each sees.")
    parser.add_argument("--dev", type=int, default=300, help="Dev photos.")
    parser.add_argument("--test", type=int, default=900, help="Test photos.")
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("unspoof").setLevel(logging.INFO)
    pool = [s for s in corpus_rows(args.corpus, "train") if s.extra["framing"] == "full"]
    held_out = evenly_spaced(corpus_rows(args.corpus, "dev", "webcam"), args.dev)
    held_out += evenly_spaced(corpus_rows(args.corpus, "test", "webcam"), args.test)
    runs = []
    for seed in SEEDS:
        rows = hide_labels(pool, seed)
        unlabelled = evenly_spaced([sample for sample in rows if not sample.label], args.images)
        manifest = args.out / f"seed{seed}.csv"
        write_manifest([*(s for s in rows if s.label), *unlabelled, *held_out], manifest)
        arms = run_seed(manifest, args.out / f"seed{seed}", seed, args.images)
        runs += [(name, seed, folder) for name, folder in arms.items()]
    write_manifest([*pool, *held_out], everything := args.out / "all_labels.csv")
    paper = {"epochs": 1, "epoch_images": args.images, "dev_images": 40, "quantize": False}
    runs.append(("(e) paper preset", 0, train(everything, args.out / "paper", "paper", **paper)))
    row("Model", "Seed", "APCER", "BPCER", "ACER", "95% interval", "EER")
    for name, seed, folder in sorted(runs):
        if not (folder / TEST_SCORES_FILE).exists():
            score(everything, folder / TEST_SCORES_FILE, model=folder, splits=["test"])
        figures = evaluate(folder, criterion="eer").figures
        rates = (percent(figures[key]) for key in ("apcer", "bpcer", "acer"))
        interval = " to ".join(map(percent, figures["intervals"]["acer"]))
        row(name, seed, *rates, interval, percent(figures["eer"]))


if __name__ == "__main__":
    main()
