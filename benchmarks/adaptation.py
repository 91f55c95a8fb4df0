"""`adapt` on unseen cameras, as they are and dimmed or tinted: from live photos alone, and both.

It is given 20 photos a label from early in a recording, and is tested on later frames. With
--near, the live photos come from just before the tested ones, in the same room and light.

python benchmarks/adaptation.py CORPUS --model default --split dev
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from common import corpus_rows, row
from PIL import Image

from unspoof import UnspoofError, adapt
from unspoof.calibration.heads import rescored
from unspoof.calibration.photos import Photo, read_photos
from unspoof.data.manifest import LABELS, Sample, write_manifest
from unspoof.data.splits import evenly_spaced
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import ModelSpec
from unspoof.media.images import load_photo
from unspoof.scoring.degrade import add_noise

# Gains of red, green and blue. All but the first also get a dim sensor's noise.
LIGHTS = {
    "as it is": None,
    "dim": (0.25, 0.25, 0.25),
    "very dim": (0.11, 0.11, 0.11),
    "amber": (0.55, 0.36, 0.15),
    "blue": (0.25, 0.38, 0.65),
    "green": (0.3, 0.5, 0.27),
}
_NOISE = 2
_TESTED = {"live": 60, "attack": 100}
_POOR = 0.05


def halves(rows: Sequence[Sample], label: str) -> tuple[list[Sample], list[Sample]]:
    """Photos to fit and to test, the latter from other clips where there are any."""
    own = sorted((s for s in rows if s.label == label), key=lambda s: Path(s.path).name)
    early, late = evenly_spaced(own[: len(own) // 2], 20), own[len(own) // 2 :]
    apart = [s for s in late if s.clip not in {e.clip for e in early}]
    return early, evenly_spaced(apart if len(apart) >= _TESTED[label] else late, _TESTED[label])


def relit(rows: Sequence[Sample], light: str, folder: Path) -> list[Sample]:
    if LIGHTS[light] is None:
        return [replace(sample, split="") for sample in rows]
    rng, folder = np.random.default_rng(0), Path(tempfile.mkdtemp(dir=folder))
    for number, sample in enumerate(rows):
        pixels = np.asarray(load_photo(sample.path).image) * np.float32(LIGHTS[light])
        image = add_noise(Image.fromarray(pixels.round().astype(np.uint8)), _NOISE, rng)
        image.save(folder / f"{number:03}.jpg", quality=90)
    return [replace(s, path=str(folder / f"{n:03}.jpg"), split="") for n, s in enumerate(rows)]


def errors(photos: Sequence[Photo], spec: ModelSpec) -> int:
    """Only heads and gates differ, so the parent's embeddings serve every adapted model."""
    return sum(bool(p.under(spec.gates).judged(spec)) != p.live for p in rescored(photos, spec))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--lights", nargs="+", default=list(LIGHTS), choices=list(LIGHTS))
    parser.add_argument("--cameras", nargs="+", help="Sources. The default is all of the split's.")
    parser.add_argument("--near", action="store_true", help="Give the first 20 tested live photos.")
    args = parser.parse_args()
    base = Predictor(*open_model(args.model, glance=False), threads=1)
    rows = [s for s in corpus_rows(args.corpus, args.split) if s.source[:4] in ("webc", "nuaa")]
    others = [s for s in rows if s.label == "attack"]
    elsewhere = read_photos(base, evenly_spaced(others, 150), [])
    row(
        "Camera", "Light", "Given", "Outcome", "Live rejected", "Attacks accepted", "Elsewhere", "s"
    )
    for camera, light in product(args.cameras or sorted({s.source for s in rows}), args.lights):
        with tempfile.TemporaryDirectory() as name:
            scratch, own = Path(name), [s for s in rows if s.source == camera]
            fit, test = zip(*(halves(own, label) for label in LABELS), strict=True)
            live = read_photos(base, relit(test[0], light, scratch), [])
            given = {"live": fit[0], "both": fit[0] + fit[1]}
            if args.near:
                given, live = {"live": test[0][:20]}, live[20:]
            if (rejected := errors(live, base.spec)) <= _POOR * len(live):
                row(camera, light, "", "not needed", f"{rejected} of {len(live)}", "", "", "")
                continue
            attacks = read_photos(base, relit(test[1], light, scratch), [])
            parts = live, attacks, [p for p in elsewhere if p.sample.source != camera]
            for labels, samples in given.items():
                write_manifest(relit(samples, light, scratch), scratch / "fit.csv")
                started, spec = time.perf_counter(), base.spec
                try:
                    done = adapt(scratch / "fit.csv", scratch / labels, args.model)
                    outcome = "recommended" if done.recommended else done.conclusion.split(": ")[1]
                    outcome += f" ({done.diagnosis.live_rejected} of those were rejected)"
                    spec = ModelSpec.read(done.folder) if done.recommended else spec
                except UnspoofError as error:
                    outcome = f"refused: {error}"[:50]
                spent = time.perf_counter() - started
                cells = (f"{errors(p, base.spec)} → {errors(p, spec)} of {len(p)}" for p in parts)
                row(camera, light, labels, outcome, *cells, f"{spent:.0f}")


if __name__ == "__main__":
    main()
