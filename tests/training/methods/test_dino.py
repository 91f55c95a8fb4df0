import json

import pytest
import torch
from helpers import run
from safetensors.torch import load_file
from toy import DINO, VIT, flags
from toy_runs import weights

import unspoof
from unspoof.cli.main import app
from unspoof.training import api
from unspoof.training.config import (
    PretrainConfig,
    TrainConfig,
)
from unspoof.training.methods.dino import COLLAPSES, DinoTask, collapse_signs, dino_loss
from unspoof.training.models.classifier import Classifier
from unspoof.training.models.dino import DinoNetwork


def test_dino_loss_averages_the_pairs_of_different_views():
    torch.manual_seed(0)
    student, targets = torch.randn(5, 3, 7), torch.randn(2, 3, 7).softmax(-1)
    pairs = [
        torch.nn.functional.cross_entropy(student[s] / 0.1, targets[t])
        for t in range(2)
        for s in range(5)
        if s != t
    ]
    torch.testing.assert_close(dino_loss(student, targets, 0.1), torch.stack(pairs).mean())


def test_each_kind_of_collapse_trips_its_own_sign():
    torch.manual_seed(0)
    targets, features = (8 * torch.randn(2, 16, 64)).softmax(-1), torch.randn(2, 16, 32)
    floors = torch.tensor([floor for _, floor, _ in COLLAPSES])

    def tripped(targets, features):
        return (collapse_signs(targets, features) < floors).tolist()

    assert tripped(targets, features) == [False, False, False]
    assert tripped(torch.full_like(targets, 1 / 64), features) == [True, False, False]
    assert tripped(torch.eye(64)[0].expand_as(targets), features) == [False, True, False]
    assert tripped(targets, torch.ones_like(features)) == [False, False, True]


def test_training_starts_from_a_pretraining_on_two_processes(data, tmp_path):
    process = run("pretrain", data, "--out", tmp_path, *flags(DINO | {"devices": 2}), timeout=900)
    assert process.returncode == 0, process.stderr
    saved = load_file(tmp_path / "model.safetensors")
    network = Classifier(TrainConfig(**api._from_init(str(tmp_path), VIT)))
    name = "blocks.3.mlp.fc1.weight"
    assert torch.equal(network.backbone.state_dict()[name], saved[name])
    assert torch.equal(weights(tmp_path)[f"teacher.backbone.{name}"], saved[name])
    torch.manual_seed(0)
    start = DinoNetwork(PretrainConfig(**DINO)).backbone.state_dict()[name]
    # The teacher has moved from where both began, towards the student.
    moved, led = saved[name] - start, weights(tmp_path)[f"student.backbone.{name}"] - start
    assert 0 < moved.norm() < led.norm() and (moved * led).sum() > 0.5 * moved.norm() * led.norm()


def test_the_backbone_warms_up_after_its_thaw(data, tmp_path, monkeypatch):
    moves, after_step = [], DinoTask.after_step

    def record(task):
        moves.append(task.student.backbone.blocks[0].mlp.fc1.weight.detach().clone())
        after_step(task)

    monkeypatch.setattr(DinoTask, "after_step", record)
    settings = {"epochs": 1, "epoch_images": 40, "batch_size": 2, "warmup": 0.2, "head_only": 0.2}
    api.pretrain(data, tmp_path, **DINO | settings)
    # Adam's first step moves each weight by the whole rate.
    steps = (torch.stack(moves).diff(dim=0).abs().amax((1, 2)) / DINO["lr"]).tolist()
    assert steps[:3] == [0, 0, 0] and 0 < steps[3] < 0.25 and max(steps) > 0.6


def test_collapse_stops_pretraining_with_its_cause(data, tmp_path):
    settings = DINO | {"teacher_temperature": 100, "collapse_patience": 3}
    with pytest.raises(unspoof.UnspoofError, match=r"collapsed.*uniform"):
        api.pretrain(data, tmp_path, **settings)
    assert not (tmp_path / "model.safetensors").exists()


def test_init_wins_over_a_config_file(data, tmp_path, no_export):
    init = api.pretrain(data, tmp_path / "dino", **DINO | {"epochs": 1})
    settings = VIT | {"backbone": "test_efficientnet", "lr": 1e-12}
    (tmp_path / "c.json").write_text(json.dumps(settings))
    arguments = [data, "--out", tmp_path / "run", "--init", init, "--config", tmp_path / "c.json"]
    app(["train", *map(str, arguments)], standalone_mode=False)
    name = "blocks.3.mlp.fc1.weight"
    torch.testing.assert_close(
        weights(tmp_path / "run")[f"network.backbone.{name}"],
        load_file(init / "model.safetensors")[name],
    )
