import json

import pytest
from helpers import scenery, write_video
from PIL import Image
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


def test_the_four_ocim_layouts_give_four_folds(tmp_path):
    clips = []
    for colour in ((150, 110, 70), (70, 110, 170)):
        frames = [
            Image.blend(scenery(n), Image.new("RGB", (640, 480), colour), 0.8) for n in (0, 1)
        ]
        clips.append(
            write_video(tmp_path / "v.mp4", [f.resize((64, 48)) for f in frames], 1).read_bytes()
        )
    for n, part in enumerate(["Train"] * 3 + ["Dev", "Test"], 1):
        casia, idiap = "test" if part == "Test" else "train", part.lower().replace("dev", "devel")
        pairs = [
            (f"O/{part}_files/1_1_0{n}_1.avi", f"O/{part}_files/1_1_0{n}_2.avi"),
            (f"C/{casia}_release/{n}/1.avi", f"C/{casia}_release/{n}/3.avi"),
            (
                f"I/{idiap}/real/client00{n}_session01_webcam_authenticate_adverse_1.mov",
                f"I/{idiap}/attack/hand/attack_print_client00{n}_session01_photo_adverse.mov",
            ),
            (
                f"M/real/real_client00{n}_android_SD_scene01.mp4",
                f"M/attack/attack_client00{n}_laptop_SD_ipad_video_scene01.mov",
            ),
        ]
        for name, clip in (each for pair in pairs for each in zip(pair, clips, strict=True)):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(clip)
    (tmp_path / "M/train_sub_list.txt").write_text("1\n2\n3\n4")
    (tmp_path / "M/test_sub_list.txt").write_text("5")
    samples = unspoof.index([tmp_path / name for name in "OCIM"], tmp_path / "ocim.csv").samples
    folds = leave_one_out(samples, "source")
    assert list(folds) == ["casia-fasd", "msu-mfsd", "oulu-npu", "replay-attack"]
    for source, fold in folds.items():
        assert {row.source for row in fold if row.split == "dev"} == folds.keys() - {source}
        assert len({row.clip for row in fold if row.split == "test"}) == 10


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
