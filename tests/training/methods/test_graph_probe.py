import pytest
from toy import VIT
from toy_runs import held_out_acer

import unspoof
from unspoof.inference.spec import ModelSpec, find_model


def test_new_heads_on_the_shipped_graph_at_another_size(data, tmp_path):
    settings = {"graph": "default", "size": 56, "gates": False, "probe_images": 96, "simulate": 0}
    model = unspoof.train(data, tmp_path / "run", "fast", **settings, augment="none", tight_crops=0)
    assert (model / "model.onnx").read_bytes() == (
        find_model("default") / "model.onnx"
    ).read_bytes()
    assert ModelSpec.read(model).crop.size == 56
    assert held_out_acer(data, model, tmp_path) < 0.15
    # Its heads fit that graph alone, so it must never borrow a later one.
    (model / "model.onnx").unlink()
    with pytest.raises(unspoof.UnspoofError, match=r"model\.onnx"):
        unspoof.Checker(model)


def test_a_graph_is_not_fine_tuned(data, tmp_path):
    with pytest.raises(unspoof.UnspoofError, match="stays as it is"):
        unspoof.train(data, tmp_path, **VIT | {"graph": "default", "epochs": 1})
