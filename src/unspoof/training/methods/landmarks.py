"""Training and exporting the landmark network."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from unspoof.data.manifest import Sample
from unspoof.file_names import LANDMARKS_FILE
from unspoof.training.config import LandmarkConfig
from unspoof.training.datasets.landmarks import LandmarkExamples
from unspoof.training.engine.loop import Batch, Task, fit
from unspoof.training.engine.run_folder import make_once
from unspoof.training.export.graphs import write_graph
from unspoof.training.models.finder import LandmarkNetwork


class LandmarkTask(Task):
    def __init__(self, config: LandmarkConfig, samples: Sequence[Sample], folder: Path) -> None:
        super().__init__(config, LandmarkExamples(samples, config.size), len(samples), folder)
        self.network = LandmarkNetwork(config).to(memory_format=torch.channels_last)

    def loss(self, batch: Batch) -> Tensor:
        weights, centres, voted = self.network.votes(batch["pixels"])
        misplaced = (voted[:, :5] - batch["points"]).norm(dim=-1).mean()
        # The cells that vote on a point must be those around it.
        reach = (centres - batch["points"][:, None]).norm(dim=-1).clamp(min=0.08) - 0.08
        distant = (weights[:, :, :5, 0] * reach).sum(1).mean()
        turned = ((voted[:, 5] - batch["angles"]).abs().mean(1) * batch["has_angles"]).mean()
        loss: Tensor = 20 * misplaced + 4 * distant + 0.04 * turned
        return loss


def train_landmarks(config: LandmarkConfig, samples: Sequence[Sample], folder: Path) -> None:
    torch.manual_seed(config.seed)
    task = LandmarkTask(config, samples, folder)
    fit(task)
    example = {"pixels": torch.zeros(1, config.size, config.size, 3, dtype=torch.uint8)}
    file = folder / LANDMARKS_FILE
    make_once(
        file, lambda: write_graph(task.network, example, ["points", "angles"], file, half=True)
    )
