"""`adapt` on each unseen webcam: 20 photos a class from early on, tested on later frames.

python benchmarks/adaptation.py CORPUS --model default --splits dev test
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import corpus_rows, row, share

from unspoof import adapt
from unspoof.data.manifest import LABELS, Sample, write_manifest
from unspoof.data.splits import evenly_spaced
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.verdicts import judge_faces


def halves(rows: list[Sample]) -> tuple[list[Sample], list[Sample]]:
    """Photos to fit and to test, the latter from other clips where there are any."""
    fit, test = [], []
    for label in LABELS:
        own = sorted((s for s in rows if s.label == label), key=lambda s: Path(s.path).name)
        early, late = evenly_spaced(own[: len(own) // 2], 20), own[len(own) // 2 :]
        fit += early
        test += evenly_spaced(
            [s for s in late if s.clip not in {e.clip for e in early}] or late, 150
        )
    return fit, test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--splits", nargs="+", default=["dev", "test"])
    args = parser.parse_args()
    base = Predictor(*open_model(args.model), threads=1)
    rows = [s for split in args.splits for s in corpus_rows(args.corpus, split) if s.clip]
    sources = {
        name: halves([s for s in rows if s.source == name]) for name in {s.source for s in rows}
    }
    tested = [sample for _, test in sources.values() for sample in test]
    predictions = list(base.map(lambda own, sample: own.predict(own.load(sample.path)), tested))

    def mistakes(predictor: Predictor) -> np.typing.NDArray[np.bool_]:
        # Only the head differs, so the embeddings serve every adapted model.
        again = (
            [replace(f, logit=predictor.classifier.logit(f.embedding)) for f in faces]
            for faces in predictions
        )
        accepted = np.array([bool(judge_faces(faces, predictor.spec)) for faces in again])
        return np.asarray(accepted != [sample.label == "live" for sample in tested])

    before, attack = mistakes(base), np.array([sample.label == "attack" for sample in tested])
    row("Camera", "Errors before", "After", "APCER elsewhere before", "After", "Seconds")
    for name in sorted(name for name in sources if name.startswith("webcam")):
        with tempfile.TemporaryDirectory() as scratch:
            write_manifest(
                [replace(s, split="") for s in sources[name][0]], Path(scratch, "fit.csv")
            )
            started = time.perf_counter()
            done = adapt(Path(scratch, "fit.csv"), Path(scratch, "model"), args.model)
            spent, after = (
                time.perf_counter() - started,
                mistakes(Predictor(*open_model(done.folder))),
            )
        own = np.array([sample.source == name for sample in tested])
        cells = (
            share(wrong[part].tolist())
            for part in (own, ~own & attack)
            for wrong in (before, after)
        )
        row(name, *cells, f"{spent:.1f}")


if __name__ == "__main__":
    main()
