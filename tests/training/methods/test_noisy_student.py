import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from toy import CNN, VIT
from toy_runs import held_out_acer, kill_at, weights

from unspoof.data.manifest import read_manifest
from unspoof.training import api, runs
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.classifier import plain_examples
from unspoof.training.datasets.splits import supervised_rows
from unspoof.training.methods.noisy_student import select_confident
from unspoof.training.methods.supervised import predict, train_classifier


def test_pseudo_labels_are_confident_balanced_and_repeated_within_a_limit():
    scores = np.array([0.99, 0.9, 0.95, 0.85, 0.97, 0.6, 0.4, math.nan, 0.1])
    assert select_confident(scores, 0.8, 3).tolist() == [0, 4, 2, 8, 8, 8]
    assert select_confident(scores[:7], 0.8, 3).tolist() == []


STUDENT = CNN | {"preset": "noisy-student", "rounds": 1, "confidence": 0.55, "epochs": 4}


STUDENT |= {"unlabelled_ratio": 1}


def test_noisy_student_learns_from_pseudo_labels_and_resumes_exactly(data, tmp_path, monkeypatch):
    settings, killed = STUDENT | {"checkpoint_seconds": 0}, tmp_path / "killed"
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        kill_at(patch, 7, killed)
        api.train(data, killed, **settings)
    pseudo_labels = np.load(killed / "teacher_scores.npy")
    assert ((pseudo_labels > 0.5) == [True, False] * 12).mean() > 0.9
    whole = shutil.copytree(killed, tmp_path / "whole")
    (whole / "checkpoint.ckpt").unlink()
    api.train(data, killed, **settings)
    assert held_out_acer(data, killed, tmp_path) <= 0.1
    monkeypatch.setattr(runs, "export_model", lambda *arguments: None)
    api.train(data, whole, **settings)
    torch.testing.assert_close(weights(killed), weights(whole), rtol=0, atol=0)


def test_a_student_follows_its_pseudo_labels(data, tmp_path):
    # The labelled rows show the same picture, so only the pseudo-labels can teach a difference.
    samples = read_manifest(data)
    rows = supervised_rows(samples, ())
    rows = replace(rows, labelled=[replace(row, path=samples[0].path) for row in rows.labelled])
    config = TrainConfig(**VIT | {"probe_images": 0, "head_lr": 0.01, "unlabelled_ratio": 7})
    for target in (0, 1):
        taught = [(row, abs(target - number % 2)) for number, row in enumerate(rows.unlabelled)]
        network = train_classifier(config, rows, tmp_path / str(target), pseudo_labels=taught)
        logits, live = predict(network, plain_examples(rows.dev, config))
        assert (logits[live].min() > logits[~live].max()) == target
