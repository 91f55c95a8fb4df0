import json

import numpy as np
import onnx
import pytest
import torch
from toy import CNN, VIT
from toy_runs import weights

import unspoof
from unspoof.training import api
from unspoof.training.export import model_folder
from unspoof.training.export.quantize import round_weights


def test_rounding_keeps_to_seven_bits_and_beats_nearest():
    torch.manual_seed(0)
    inputs = torch.randn(2000, 20) @ torch.randn(20, 100) + 0.1 * torch.randn(2000, 100)
    weight = torch.randn(30, 100)
    whole, step = round_weights(weight, inputs.T @ inputs)
    assert whole.abs().max() <= 63
    errors = [(inputs @ (w * step - weight.T)).norm() for w in (whole, (weight.T / step).round())]
    assert errors[0] < 0.7 * errors[1]


def test_the_tiny_preset_keeps_its_statistics_and_halves_its_graph(data, tmp_path):
    settings = CNN | {"rounds": 0, "teacher": None, "probe_images": 96, "lr": 1e-4, "simulate": 0}
    model = api.train(data, tmp_path / "run", "tiny", **settings)
    means = [value for name, value in weights(model).items() if name.endswith("running_mean")]
    assert means and not any(mean.any() for mean in means)
    training = json.loads((model / "model.json").read_text())["training"]
    assert (training["weights"], training["agreement"]) == ("16-bit", 1)
    stored = onnx.load(model / "model.onnx").graph.initializer
    assert max(stored, key=lambda t: np.prod(t.dims)).data_type == onnx.TensorProto.FLOAT16


def test_export_falls_back_to_float_and_fails_on_a_target_it_cannot_meet(
    data, tmp_path, monkeypatch
):
    agreements = iter([0.9, 1.0])
    monkeypatch.setattr(model_folder, "agreement", lambda *arguments: next(agreements))
    with pytest.raises(unspoof.UnspoofError, match="too few to support a target APCER"):
        api.train(data, tmp_path, **VIT, target_apcer=0.01)
    assert not (tmp_path / "model.json").exists()
    api.train(data, tmp_path, **VIT)
    assert json.loads((tmp_path / "model.json").read_text())["training"]["weights"] == "float"
    operators = {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert "DynamicQuantizeMatMul" not in operators
