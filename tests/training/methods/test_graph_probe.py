import shutil

import pytest
from toy import VIT
from toy_runs import held_out_acer

import unspoof
from unspoof.inference.spec import Estimate, Glance, ModelSpec, find_model

SETTINGS = {"size": 84, "gates": False, "simulate": 0, "augment": "none", "tight_crops": 0}


@pytest.fixture(scope="module")
def heads(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("heads")
    return unspoof.train(data, out, graph="default", probe_images=96, **SETTINGS)


def test_new_heads_on_the_shipped_graph_at_another_size(data, heads, tmp_path):
    model = shutil.copytree(heads, tmp_path / "model")
    assert (model / "model.onnx").read_bytes() == (
        find_model("default") / "model.onnx"
    ).read_bytes()
    assert ModelSpec.read(model).crop.size == 84
    assert held_out_acer(data, model, tmp_path) < 0.15
    # Its heads fit that graph alone, so it must never borrow a later one.
    (model / "model.onnx").unlink()
    with pytest.raises(unspoof.UnspoofError, match=r"model\.onnx"):
        unspoof.Checker(model)


def test_a_graph_is_not_fine_tuned(data, tmp_path):
    with pytest.raises(unspoof.UnspoofError, match="stays as it is"):
        unspoof.train(data, tmp_path, **VIT | {"graph": "default", "epochs": 1})


def test_a_glance_is_added_to_finished_heads(data, heads, tmp_path):
    settings = {"graph": str(heads), "probe_images": 0, "glance": 42, "glance_images": 96}
    model = unspoof.train(data, tmp_path / "run", **SETTINGS | settings, glance_margin=3)
    spec = ModelSpec.read(model)
    assert spec.glance.size == 42 and spec.heads == ModelSpec.read(heads).heads
    assert held_out_acer(data, model, tmp_path) < 0.15
    assert unspoof.Checker(model).model in (model / "dev_scores.csv").read_text()
    with pytest.raises(unspoof.UnspoofError, match="its own crop"):
        unspoof.train(data, tmp_path / "other", **SETTINGS | settings | {"size": 70})


def test_a_glance_that_changes_verdicts_is_left_out(data, heads, tmp_path, monkeypatch, caplog):
    def careless(predictor, spec, *_):
        zeros = (0.0,) * len(spec.heads[0].weights)
        return Glance(42, (Estimate(zeros, 9, -1, 1),) * len(spec.heads), zeros)

    monkeypatch.setattr("unspoof.training.export.model_folder.fit_glance", careless)
    model = unspoof.train(data, tmp_path, graph=str(heads), probe_images=0, glance=42, **SETTINGS)
    assert ModelSpec.read(model).glance is None and "changes too many verdicts" in caplog.text
