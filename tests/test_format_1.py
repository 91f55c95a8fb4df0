"""What the first release stored still opens. `format_1/` holds a small run as it wrote it."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from toy import make_data
from toy_runs import kill_at, weights

import unspoof
from unspoof.data.manifest import read_manifest
from unspoof.training import runs
from unspoof.training.config import read_settings

STORED = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(tmp_path):
    make_data(tmp_path)
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def scores(file):
    return [float(row.extra["score"]) for row in read_manifest(file)]


def test_the_model_gives_the_scores_that_it_gave(folder):
    before = scores(folder / "scores.csv")
    assert unspoof.evaluate(folder / "scores.csv").figures["counts"]["live"] == 12
    settings = {"model": folder / "run", "splits": ["test"], "boxes": True}
    unspoof.score(folder / "data.csv", folder / "scores.csv", **settings)
    assert scores(folder / "scores.csv") == pytest.approx(before, abs=0.01)
    assert unspoof.evaluate(folder / "run").figures["split"] == "dev"


def test_the_model_adapts(folder):
    done = unspoof.adapt(folder / "data.csv", folder / "adapted", folder / "run")
    row = read_manifest(folder / "data.csv")[-2]
    assert unspoof.Checker(done.folder).check(row.path, row.box).verdict == row.label == "live"


def test_the_config_names_the_same_run(folder):
    model = (folder / "run/model.json").read_text()
    unspoof.train(folder / "data.csv", folder / "run", **read_settings(folder / "run/config.json"))
    assert (folder / "run/model.json").read_text() == model
    assert json.loads(model)["format_version"] == 1


def test_a_checkpoint_with_its_buffer_names_resumes(folder, monkeypatch):
    monkeypatch.setattr(runs, "export_model", lambda *arguments: None)
    settings = read_settings(folder / "run/config.json") | {"checkpoint_seconds": 0}
    whole = unspoof.train(folder / "data.csv", folder / "whole", **settings)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        kill_at(patch, 5, folder / "old")
        unspoof.train(folder / "data.csv", folder / "old", **settings)
    saved = torch.load(file := folder / "old/checkpoint.ckpt")
    for name in [name for name in saved["state_dict"] if name.endswith((".mean", ".std"))]:
        old = name.replace(".mean", ".centre").replace(".std", ".spread")
        saved["state_dict"][old] = saved["state_dict"].pop(name)
    torch.save(saved, file)
    resumed = unspoof.train(folder / "data.csv", folder / "old", **settings)
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)
