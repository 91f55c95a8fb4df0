"""When a glance may answer for the full model."""

import math
import random
import shutil

import numpy as np
import pytest
from helpers import portrait, replay
from msgspec import structs

from unspoof import UnspoofError
from unspoof.inference.cascade import is_plain
from unspoof.inference.classifier import ClassifierGraph
from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import Estimate


def test_a_plain_glance_agrees_with_any_logits_within_its_margins():
    rng, plain = random.Random(0), 0

    def outcome(logits):
        return "no face" if logits[-1] < 0 else "attack" if min(logits[:-1]) < 0 else "live"

    for _ in range(3000):
        rooms = [rng.uniform(0.1, 2) for _ in range(rng.randint(2, 5))]
        glanced = [rng.uniform(-3, 6) for _ in rooms]
        if is_plain(glanced[:-1], glanced[-1], [Estimate((), 0, -room, room) for room in rooms]):
            full = [own + rng.uniform(-r, r) for own, r in zip(glanced, rooms, strict=True)]
            assert outcome(full) == outcome(glanced)
            plain += 1
    assert 1000 < plain < 2500


def test_a_nan_is_never_plainly_live():
    estimates = [Estimate((), 0, -1, 1)] * 3
    assert is_plain([5, 5], 5, estimates) and is_plain([5, 5], math.inf, estimates[:2])
    assert not is_plain([5, math.nan], 5, estimates) and not is_plain([5, 5], math.nan, estimates)


@pytest.mark.parametrize("model", ["default", "fast"])
def test_only_a_doubtful_face_gets_the_full_look_and_then_has_its_score(model, monkeypatch):
    folder, spec = open_model(model)
    sizes, run = [], ClassifierGraph.run
    monkeypatch.setattr(ClassifierGraph, "run", lambda *a: sizes.append(len(a[1])) or run(*a))

    def seen(glance):
        predictor = Predictor(folder, structs.replace(spec, glance=glance))
        sizes.clear()
        return predictor.predict(predictor.load(replay()))[0]

    plain = seen(spec.glance)
    assert sizes == [spec.glance.size]
    unsure = tuple(structs.replace(e, low=-99, high=99) for e in spec.glance.estimates)
    doubtful = seen(structs.replace(spec.glance, estimates=unsure))
    assert sizes == [spec.glance.size, spec.crop.size]
    assert doubtful.logit == seen(None).logit == pytest.approx(plain.logit, abs=2)
    assert np.array_equal(doubtful.embedding, plain.embedding)


def test_a_failure_beside_the_network_reaches_the_caller(monkeypatch):
    predictor = Predictor(*open_model("fast"))
    monkeypatch.setattr(predictor.landmarker, "locate", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        predictor.predict(predictor.load(portrait()))


def test_a_graph_that_is_replaced_before_the_first_full_look_is_refused(tmp_path):
    folder, spec = open_model("default")
    folder = shutil.copytree(folder, tmp_path / "model")
    unsure = tuple(structs.replace(e, low=-99, high=99) for e in spec.glance.estimates)
    glance = structs.replace(spec.glance, estimates=unsure)
    predictor = Predictor(folder, structs.replace(spec, glance=glance))
    assert predictor.name
    shutil.copyfile(open_model("tiny")[0] / "model.onnx", folder / "model.onnx")
    with pytest.raises(UnspoofError, match="has changed"):
        predictor.predict(predictor.load(portrait()))
