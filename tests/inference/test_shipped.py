"""The shipped models' answers, which change only with their weights.

Rewrite them with `PYTHONPATH=tests python tests/inference/test_shipped.py`.
Set UNSPOOF_CORPUS to the corpus's folder to check their error rates too.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import portrait, replay, side_by_side
from msgspec import structs
from PIL import ImageEnhance, ImageOps

from unspoof import Checker
from unspoof.data.manifest import read_manifest
from unspoof.data.splits import evenly_spaced
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import SHIPPED_NAMES

STORED = Path(__file__).with_name("shipped.json")
PICTURES = {
    "portrait": portrait,
    "replay": replay,
    "dim and mirrored": lambda: ImageEnhance.Brightness(ImageOps.mirror(portrait())).enhance(0.5),
    "upright phone": lambda: portrait().crop((180, 0, 450, 480)),
    "both": lambda: side_by_side(portrait(), replay()),
}


def answers(model):
    """Of each look apart, since rounding can send a face from the glance to the full look."""
    folder, spec = open_model(model)
    specs = {"full": structs.replace(spec, glance=None)}
    if glance := spec.glance:
        sure = tuple(structs.replace(each, low=-99, high=-99) for each in glance.estimates)
        specs["glance"] = structs.replace(spec, glance=structs.replace(glance, estimates=sure))
    return {
        f"{name}, {look}": [[round(f.logit, 3), *f.box] for f in own.predict(own.load(picture()))]
        for look, own in ((look, Predictor(folder, each)) for look, each in specs.items())
        for name, picture in PICTURES.items()
    }


@pytest.mark.parametrize("model", SHIPPED_NAMES)
def test_logits_and_boxes_are_the_stored_ones(model):
    stored = json.loads(STORED.read_text())[model]
    for name, faces in answers(model).items():
        # 8-bit products round differently from one processor to the next.
        assert np.array(faces)[:, 0] == pytest.approx(np.array(stored[name])[:, 0], abs=0.25)
        assert np.array(faces)[:, 1:] == pytest.approx(np.array(stored[name])[:, 1:], abs=1)


@pytest.mark.skipif("UNSPOOF_CORPUS" not in os.environ, reason="needs the corpus")
@pytest.mark.parametrize(
    ("model", "source", "label", "ceiling"),
    [
        ("default", "webcam", "live", 0.04),
        ("default", "webcam", "attack", 0.04),
        ("default", "nuaa", "attack", 0.02),
        ("default", "room", "live", 0.02),
        ("default", "celeba_spoof", "attack", 0.06),
        ("fast", "webcam", "live", 0.05),
        ("fast", "webcam", "attack", 0.04),
        ("tiny", "webcam", "live", 0.1),
        ("tiny", "webcam", "attack", 0.1),
    ],
)
def test_dev_errors_stay_under_their_ceiling(model, source, label, ceiling):
    rows = read_manifest(Path(os.environ["UNSPOOF_CORPUS"], "samples.csv"))
    own = [r for r in rows if (r.split, r.label) == ("dev", label) and r.source.startswith(source)]
    results = Checker(model).check_many(row.path for row in evenly_spaced(own, 200))
    assert np.mean([bool(result) != (label == "live") for result in results]) <= ceiling


if __name__ == "__main__":
    STORED.write_text(json.dumps({model: answers(model) for model in SHIPPED_NAMES}) + "\n")
