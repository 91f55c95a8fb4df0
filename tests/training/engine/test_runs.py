import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import command
from toy import DINO, VIT, flags, make_data
from toy_runs import kill_at, weights

import unspoof
from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.training import api
from unspoof.training.methods.supervised import SupervisedTask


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


@pytest.mark.parametrize("change", ["photo", "weight", "faces"])
def test_a_resumed_run_notices_a_changed_input(change, tmp_path, no_export):
    samples = read_manifest(data := make_data(tmp_path))
    write_manifest([*samples[1:9], Sample(samples[0].path)], faces := tmp_path / "faces.csv")
    settings = VIT | {"faces": str(faces), "epochs": 1, "epoch_images": 8, "probe_images": 0}
    api.train(data, tmp_path / "run", **settings)
    if change == "photo":
        shutil.copyfile(samples[2].path, samples[20].path)
    elif change == "weight":
        samples[0].extra["weight"] = "0,5"
        write_manifest(samples, data)
        api.train(data, tmp_path / "other", **settings)
    else:
        write_manifest([*samples[2:9], Sample(samples[0].path)], faces)
    with pytest.raises(unspoof.UnspoofError, match="different data"):
        api.train(data, tmp_path / "run", **settings)


def test_a_run_is_alone_in_its_folder_and_sigterm_is_no_success(data, tmp_path):
    settings = VIT | {"epochs": 10_000}
    with subprocess.Popen(command("train", data, "--out", tmp_path, *flags(settings))) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.ckpt").exists():
            time.sleep(0.1)
        try:
            assert process.poll() is None
            with pytest.raises(unspoof.UnspoofError, match="another run is writing"):
                api.train(data, tmp_path, **settings)
        finally:
            process.terminate()
    assert process.returncode == 143


def test_a_launcher_with_another_world_size_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    with pytest.raises(unspoof.UnspoofError, match="ask for 2 processes, but the launcher gives 1"):
        api.train(data, tmp_path, **VIT | {"devices": 2, "probe_images": 0})
