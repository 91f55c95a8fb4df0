import json
import shutil

import pytest
import torch
from toy import CNN, VIT
from toy_runs import held_out_acer, weights

import unspoof
from unspoof.cli.main import app
from unspoof.data.manifest import read_manifest
from unspoof.inference.spec import ModelSpec, find_model
from unspoof.training import api
from unspoof.training.config import TrainConfig
from unspoof.training.methods.warm_start import continued_network, continued_settings

NAME = "blocks.3.mlp.fc1.weight"


def continued(model, **settings):
    return continued_network(TrainConfig(**continued_settings(str(model), settings)))


def model_files_of(run, folder):
    folder.mkdir()
    for name in ("model.json", "model.onnx", "statistics.npz"):
        shutil.copy(run / name, folder)
    return folder


@pytest.mark.parametrize("name", ["default", "fast", "tiny"])
def test_a_shipped_model_is_read_back_from_its_own_files(name, caplog):
    caplog.set_level("INFO", "unspoof")
    network, spec = continued(name), ModelSpec.read(find_model(name))
    assert "the weights of its graph" in caplog.text
    assert network.head.bias[: len(spec.heads)].tolist() == pytest.approx(
        [head.bias for head in spec.heads]
    )


def test_a_run_gives_its_exact_weights_and_a_model_folder_nearly(vit_run, tmp_path):
    trained = weights(vit_run)[f"averaged.backbone.{NAME}"]
    assert torch.equal(continued(vit_run).backbone.state_dict()[NAME], trained)
    network = continued(model_files_of(vit_run, tmp_path / "model"), size=64)
    assert (network.backbone.state_dict()[NAME] - trained).norm() < 0.05 * trained.norm()
    assert network.backbone.pos_embed.shape[1] == 1 + 4 * 4


def test_a_float_cnn_is_read_back_with_its_batch_norm_fused(data, tmp_path):
    run = api.train(data, tmp_path / "run", **CNN | {"probe_images": 0, "quantize": False})
    exact, fused = continued(run), continued(model_files_of(run, tmp_path / "model"))
    inputs = torch.randint(0, 256, (4, 32, 32, 3), dtype=torch.uint8), torch.full((4, 4), 0.3)
    torch.testing.assert_close(fused.embed(*inputs), exact.embed(*inputs), atol=1e-3, rtol=1e-3)


def test_weights_that_do_not_give_the_graphs_answers_are_refused(vit_run, tmp_path, monkeypatch):
    model = model_files_of(vit_run, tmp_path / "model")
    (model / "config.json").write_text('{"weights": "random", "seed": 1}')
    monkeypatch.setattr("unspoof.training.export.graph_weights.GraphWeights._layers", lambda _: [])
    with pytest.raises(unspoof.UnspoofError, match="cannot be read back"):
        continued(model)


def test_continuing_keeps_what_the_model_knew_and_repeats_from_its_config(data, vit_run, tmp_path):
    # Eight draws at this rate could teach a new model nothing.
    settings = VIT | {"epochs": 0, "probe_images": 8, "head_lr": 1e-7, "quantize": False}
    model = model_files_of(vit_run, tmp_path / "model")
    run = api.train(data, tmp_path / "run", init=model, **settings | {"backbone": "test_resnet"})
    assert held_out_acer(data, run, tmp_path) <= 0.05
    before, after = (ModelSpec.read(folder).heads[0].weights for folder in (model, run))
    assert before != after and after == pytest.approx(before, abs=1e-5)
    arguments = [data, "--out", run, "--config", run / "config.json"]
    app(["train", *map(str, arguments)], standalone_mode=False)


def test_a_finished_run_takes_more_epochs(data, vit_run, tmp_path):
    run = shutil.copytree(vit_run, vit_run.with_name("longer"))
    api.train(data, run, **VIT | {"epochs": 4, "tensorboard": True})
    history = (run / "history.csv").read_text().split()
    assert history[:3] == (vit_run / "history.csv").read_text().split() and len(history) == 5
    name = f"network.backbone.{NAME}"
    assert (weights(run)[name] - weights(vit_run)[name]).abs().max() > VIT["lr"]
    assert ModelSpec.read(run / "epochs2") == ModelSpec.read(vit_run) != ModelSpec.read(run)
    assert read_manifest(run / "epochs2/dev_scores.csv") == read_manifest(
        vit_run / "dev_scores.csv"
    )
    assert json.loads((run / "config.json").read_text())["epochs"] == 4
    with pytest.raises(unspoof.UnspoofError, match="different epochs"):
        api.train(data, run, **VIT)

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    curves = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [point.step for point in curves.Scalars("step/loss")] == list(range(13, 25))
    assert [point.step for point in curves.Scalars("epoch/acer")] == [18, 24]
