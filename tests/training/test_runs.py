"""Whole runs on generated data, with small networks and random weights."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from helpers import json_lines, portrait, run
from safetensors.torch import load_file
from toy import CNN, DINO, VIT, flags, make_data

import unspoof
from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.evaluation.evaluate import evaluate
from unspoof.inference.finder import FaceFinder
from unspoof.scoring.score import score
from unspoof.training import api
from unspoof.training.config import TrainConfig
from unspoof.training.datasets import scenes
from unspoof.training.engine import loop
from unspoof.training.methods.supervised import SupervisedTask
from unspoof.training.models.classifier import Classifier

STUDENT = CNN | {"preset": "noisy-student", "rounds": 1, "confidence": 0.55, "epochs": 4}
STUDENT |= {"unlabelled_ratio": 1}


def weights(folder):
    return torch.load(folder / "checkpoint.ckpt", weights_only=True)["state_dict"]


def held_out_acer(data, model, folder):
    score(data, folder / "scores.csv", model=model, splits=["test"], boxes=True)
    return evaluate(folder / "scores.csv").figures["acer"]


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(api, "export_model", lambda *arguments: None)


def kill_at(monkeypatch, step, folder):
    """Stop a run in `folder` just after the checkpoint of this step."""
    original = loop.Task._save

    def save(task):
        original(task)
        if task.global_step == step and task.folder == folder:
            raise InterruptedError

    monkeypatch.setattr(loop.Task, "_save", save)


def test_two_processes_train_a_model_that_scores_and_evaluates(data, tmp_path):
    out = tmp_path / "run"
    settings = VIT | {"devices": 2, "batch_size": 4, "workers": 1}
    process = run("train", data, "--out", out, *flags(settings), timeout=900)
    assert process.returncode == 0, process.stderr
    spec = json.loads((out / "model.json").read_text())
    assert spec["training"]["weights"] == "8-bit"
    assert spec["training"]["agreement"] >= 0.995
    assert json.loads((out / "config.json").read_text())["devices"] == 2
    assert [row.split(",")[1] for row in (out / "history.csv").read_text().split()[1:]] == [
        "48",
        "96",
    ]
    assert held_out_acer(data, out, tmp_path) <= 0.05
    (figures,) = json_lines(run("evaluate", out, "--json", "--report", tmp_path / "report.html"))
    assert (figures["split"], figures["auc"]) == ("dev", 1)
    assert "Figure 8" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("start", "settings"), [(api.train, VIT), (api.pretrain, DINO)])
def test_resume_is_exact(start, settings, data, tmp_path, monkeypatch, no_export):
    settings = settings | {"checkpoint_seconds": 0, "drop_path": 0.2}
    whole = start(data, tmp_path / "whole", **settings)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        kill_at(patch, 5, tmp_path / "killed")
        start(data, tmp_path / "killed", **settings)
    assert torch.load(tmp_path / "killed/checkpoint.ckpt")["global_step"] == 5
    resumed = start(data, tmp_path / "killed", **settings | {"workers": 1})
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)
    assert (resumed / "history.csv").read_text() == (whole / "history.csv").read_text()


def test_noisy_student_learns_from_guesses_and_resumes_exactly(data, tmp_path, monkeypatch):
    settings, killed = STUDENT | {"checkpoint_seconds": 0}, tmp_path / "killed"
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        kill_at(patch, 7, killed)
        api.train(data, killed, **settings)
    pseudo_labels = np.load(killed / "teacher_scores.npy")
    assert ((pseudo - labels > 0.5) == [True, False] * 12).mean() > 0.9
    whole = shutil.copytree(killed, tmp_path / "whole")
    (whole / "checkpoint.ckpt").unlink()
    api.train(data, killed, **settings)
    assert held_out_acer(data, killed, tmp_path) <= 0.1
    monkeypatch.setattr(api, "export_model", lambda *arguments: None)
    api.train(data, whole, **settings)
    torch.testing.assert_close(weights(killed), weights(whole), rtol=0, atol=0)


def test_the_fast_preset_keeps_its_statistics_and_halves_its_graph(data, tmp_path):
    settings = CNN | {"rounds": 0, "teacher": None, "probe_images": 96, "lr": 1e-4, "simulate": 0}
    model = api.train(data, tmp_path / "run", "fast", **settings)
    means = [value for name, value in weights(model).items() if name.endswith("running_mean")]
    assert means and not any(mean.any() for mean in means)
    training = unspoof.Checker(model).spec.training
    assert (training["weights"], training["agreement"]) == ("16-bit", 1)
    stored = onnx.load(model / "model.onnx").graph.initializer
    assert max(stored, key=lambda t: np.prod(t.dims)).data_type == onnx.TensorProto.FLOAT16


def test_depth_reaches_the_checker(tmp_path):
    data = make_data(tmp_path, telltale="depth")
    settings = {"planes": ["depth", "ir"], "probe_images": 400, "quantize": False}
    model = api.train(data, tmp_path / "run", **VIT | settings)
    assert held_out_acer(data, model, tmp_path) <= 0.05
    live, attack = read_manifest(data)[-2:]
    checker = unspoof.Checker(model)
    assert checker.check(attack.path, live.box, depth=live.depth, ir=live.ir)
    assert not checker.check(live.path, live.box, depth=attack.depth, ir=live.ir)
    with pytest.raises(unspoof.MediaError, match="takes colour and depth and ir"):
        checker.check(live.path)


def test_training_starts_from_a_pretraining_on_two_processes(data, tmp_path):
    process = run("pretrain", data, "--out", tmp_path, *flags(DINO | {"devices": 2}), timeout=900)
    assert process.returncode == 0, process.stderr
    saved = load_file(tmp_path / "model.safetensors")
    network = Classifier(TrainConfig(**VIT | api._pretrained(tmp_path)))
    name = "blocks.3.mlp.fc1.weight"
    assert torch.equal(network.backbone.state_dict()[name], saved[name])
    assert torch.equal(weights(tmp_path)[f"teacher.backbone.{name}"], saved[name])
    assert not torch.equal(weights(tmp_path)[f"student.backbone.{name}"], saved[name])


def test_collapse_stops_pretraining_with_its_cause(data, tmp_path):
    settings = DINO | {"teacher_temperature": 100, "collapse_patience": 3}
    with pytest.raises(unspoof.UnspoofError, match=r"collapsed.*uniform"):
        api.pretrain(data, tmp_path, **settings)
    assert not (tmp_path / "model.safetensors").exists()


def test_nan_loss_stops_the_run_and_keeps_the_last_checkpoint(data, tmp_path, monkeypatch):
    loss = SupervisedTask.loss
    monkeypatch.setattr(
        SupervisedTask, "loss", lambda t, b: loss(t, b) * (np.nan if t.global_step == 8 else 1)
    )
    with pytest.raises(unspoof.UnspoofError, match=r"step 8: the loss is nan.*last good"):
        api.train(data, tmp_path, **VIT)
    assert torch.load(tmp_path / "checkpoint.ckpt")["global_step"] == 6
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(
    ("start", "settings"),
    [
        (api.train, VIT | {"simulate": 0.5, "precision": "bf16"}),
        (api.train, VIT | {"preset": "paper", "probe_images": 0, "precision": "fp16"}),
        (api.pretrain, DINO | {"views": "dino", "precision": "bf16"}),
    ],
)
def test_only_train_rows_are_learned_from(start, settings, data, tmp_path, monkeypatch, no_export):
    read, seen = scenes.read_frame, set()
    monkeypatch.setattr(scenes, "read_frame", lambda s, side: seen.add(s.split) or read(s, side))
    monkeypatch.setattr(SupervisedTask, "measure", lambda task: {})
    start(data, tmp_path, **settings)
    assert seen == {"train"}


def test_a_run_folder_is_not_reused_for_another_run(data, tmp_path, no_export):
    file = api.train(data, tmp_path / "run", **VIT) / "config.json"
    # A run saved before a setting existed still resumes.
    saved = json.loads(file.read_text())
    file.write_text(json.dumps({key: saved[key] for key in saved.keys() - {"rooms"}}))
    api.train(data, tmp_path / "run", **VIT)
    with pytest.raises(unspoof.UnspoofError, match="different lr"):
        api.train(data, tmp_path / "run", **VIT | {"lr": 0.5})
    with pytest.raises(unspoof.UnspoofError, match="not empty"):
        api.train(data, Path(data).parent, **VIT)


def test_the_finder_trains_and_its_graph_takes_any_frame(data, tmp_path):
    samples = read_manifest(data)[:20]
    write_manifest([*samples[1:], Sample(samples[0].path)], tmp_path / "faces.csv")
    settings = {"weights": "random", "size": 64, "epochs": 3, "epoch_images": 96, "batch_size": 8}
    out = api.train(tmp_path / "faces.csv", tmp_path / "run", "face-finder", **settings)
    losses = [float(row.split(",")[2]) for row in (out / "history.csv").read_text().split()[1:]]
    assert losses[-1] < losses[0]
    finder = FaceFinder(out / "finder.onnx")
    for size in ((640, 480), (200, 900)):
        assert finder.find(portrait().resize(size), threshold=1.01) == []
