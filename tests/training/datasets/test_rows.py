import pytest
from toy import DINO, VIT

from unspoof.data.manifest import Sample
from unspoof.training import api
from unspoof.training.datasets import scenes
from unspoof.training.datasets.draws import StepBatches
from unspoof.training.datasets.splits import train_rows
from unspoof.training.methods.supervised import SupervisedTask


def test_processes_share_out_every_index_once():
    steps = zip(*(StepBatches(3, 4, rank, 2) for rank in (0, 1)), range(5), strict=False)
    assert [i for first, second, _ in steps for i in (*first, *second)] == list(range(24, 64))


def test_unmarked_rows_of_a_held_out_subject_are_left_out():
    rows = [
        Sample("/a", subject="1", split="train"),
        Sample("/b", subject="2", split="test"),
        Sample("/c", subject="2"),
        Sample("/d", subject="3"),
        Sample("/b", split="train"),
    ]
    assert [row.path for row in train_rows(rows)] == ["/a", "/d"]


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
