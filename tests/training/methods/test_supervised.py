import json
import re
import shutil

import pytest
import torch
from helpers import json_lines, run
from torchvision.ops import sigmoid_focal_loss
from toy import VIT, flags, make_data
from toy_runs import held_out_acer

import unspoof
from unspoof.data.manifest import read_manifest
from unspoof.training import api
from unspoof.training.methods.supervised import (
    focal_loss,
)


def test_focal_loss_matches_torchvision():
    logits, targets = torch.linspace(-4, 4, 40), (torch.arange(40) % 2).float()
    expected = sigmoid_focal_loss(logits, targets, alpha=-1, gamma=2)
    torch.testing.assert_close(focal_loss(logits, targets, 2), expected)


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


def test_a_run_goes_through_to_its_report(data, vit_run, tmp_path):
    out, report = shutil.copytree(vit_run, vit_run.with_name("tested")), tmp_path / "report.html"
    unspoof.score(data, out / "test_scores.csv", model=out, splits=["test"], boxes=True)
    rows = [f"{row.path},{row.box.x}" for row in read_manifest(data)]
    (guess := tmp_path / "guess.csv").write_text("\n".join(["path,score", *rows]))
    own, _ = json_lines(run("evaluate", out, guess, "--json", "--report", report, "--samples"))
    assert (own["split"], own["threshold_from"], own["auc"]) == ("test", "dev", 1)
    page = report.read_text()
    assert "tested is better than guess.csv" in page and "Figure 8" in page and "image/jpeg" in page
    assert re.search('"Unlabelled">24<', page)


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
