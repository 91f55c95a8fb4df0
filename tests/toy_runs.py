"""What the tests of whole runs share."""

import torch

from unspoof.evaluation.evaluate import evaluate
from unspoof.scoring.score import score
from unspoof.training.engine import loop


def weights(folder):
    return torch.load(folder / "checkpoint.ckpt", weights_only=True)["state_dict"]


def held_out_acer(data, model, folder):
    score(data, folder / "scores.csv", model=model, splits=["test"], boxes=True)
    return evaluate(folder / "scores.csv").figures["acer"]


def kill_at(monkeypatch, step, folder):
    """Stop a run in `folder` just after the checkpoint of this step."""
    original = loop.Task._save

    def save(task):
        original(task)
        if task.global_step == step and task.folder == folder:
            raise InterruptedError

    monkeypatch.setattr(loop.Task, "_save", save)
