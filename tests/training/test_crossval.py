import json

import pytest
from toy import VIT, flags, make_data

import unspoof
from unspoof.cli.main import app
from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.training import runs
from unspoof.training.datasets.folds import leave_one_out


def rows(splits):
    return [
        Sample(f"/{source}/{n}-{species}.jpg", label, species, f"s{n}", source, split=split)
        for source in "abc"
        for n, split in enumerate(splits)
        for label, species in (("live", ""), ("attack", "print"), ("attack", "replay"))
    ]


@pytest.mark.parametrize("splits", [["train"] * 4 + ["dev", "test"], [""] * 6])
@pytest.mark.parametrize("column", ["source", "species"])
def test_a_fold_tests_on_its_value_and_never_sees_it(column, splits):
    samples = rows(splits)
    for value, fold in leave_one_out(samples, column).items():
        test = [row for row in fold if row.split == "test"]
        seen = [row for row in fold if row.split != "test"]
        assert {row.path for row in test}.isdisjoint(row.path for row in seen)
        assert value not in {getattr(row, column) for row in seen}
        assert {row.split for row in seen} == {"train", "dev"}
        attacks = {row.path for row in samples if getattr(row, column) == value and row.species}
        assert {row.path for row in test if row.label == "attack"} == attacks
        live = {row.group for row in test if row.label == "live"}
        assert live and live.isdisjoint(row.group for row in seen if row.label == "live")
    assert samples == rows(splits)


def test_folds_that_cannot_work_are_refused_before_any_training():
    samples = rows([""] * 6)
    with pytest.raises(unspoof.UnspoofError, match="two values of 'camera'"):
        leave_one_out(samples, "camera")
    with pytest.raises(unspoof.UnspoofError, match="without source 'c': no attack rows"):
        leave_one_out([s for s in samples if s.label == "live" or s.source == "c"], "source")
    assert list(leave_one_out(samples, "source", ["B"])) == ["b"]


def test_it_trains_resumes_and_reports(tmp_path, monkeypatch, capsys):
    samples, out = read_manifest(data := make_data(tmp_path)), tmp_path / "folds"
    for number, sample in enumerate(samples):
        sample.source = ("a/b", "A:b")[number // 6 % 2]
    write_manifest(samples, data)
    settings = VIT | {"epochs": 0, "quantize": False}
    first = unspoof.crossval(data, out, only=["a/b"], **settings).folds[0]
    trained, train = [], runs.train_classifier
    monkeypatch.setattr(runs, "train_classifier", lambda *a: trained.append(a[2]) or train(*a))
    command = ["crossval", str(data), "--by", "Source", "--out", str(out), *flags(settings)]
    app([*command, "--json"], standalone_mode=False)
    found = json.loads(capsys.readouterr().out)
    assert found["folds"][1] == first and [str(run) for run in trained] == [
        found["folds"][0]["run"]
    ]
    assert found["mean"]["hter"] == sum(fold["hter"] for fold in found["folds"]) / 2 < 0.1
    dev = unspoof.evaluate(f"{first['run']}/dev_scores.csv", criterion="eer")
    assert (dev.threshold, dev.rows["source"].present()) == (first["threshold"], ["A:b"])
    assert (first["live"], first["attacks"], first["auc"]) == (24, 24, 1)
    app(command, standalone_mode=False)
    assert "HTER, test threshold" in capsys.readouterr().out and len(trained) == 1
    assert len((out / "results.csv").read_text().splitlines()) == 5
    with pytest.raises(unspoof.UnspoofError, match="holds folds by source"):
        unspoof.crossval(data, out, by="subject", **settings)
