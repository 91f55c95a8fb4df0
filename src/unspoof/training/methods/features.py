"""A frozen network's features of many views, kept on disk so that a stopped run continues."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import DataLoader

from unspoof.files import atomic
from unspoof.inference.classifier import ClassifierGraph, Floats
from unspoof.inference.predictor import Predictor
from unspoof.progress import logged
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Draws
from unspoof.training.engine.devices import compute_device, leaving_cores, loader_workers
from unspoof.training.engine.loop import Batch

MAX_VIEWS = 20  # For each row, so that a small manifest trains in little time.
_BATCH, _CHUNK = 8, 1000

Pool = Callable[[Tensor, Tensor], Tensor]  # From pixels and faces' boxes to features.
Embed = Callable[[ClassifierGraph, np.typing.NDArray[np.uint8], Floats], Floats]


def graph_pool(predictor: Predictor, embed: Embed) -> Pool:
    """Runs `embed` on each crop of a batch, on all cores."""

    def pool(pixels: Tensor, face: Tensor) -> Tensor:
        crops = zip(pixels.numpy(), face.numpy(), strict=True)
        found = predictor.map(lambda own, crop: embed(own.classifier, *crop), crops)
        return torch.from_numpy(np.stack(list(found)))

    return pool


def pooled_views(
    pool: Pool, draws: Draws, images: int, config: TrainConfig, folder: Path, title: str
) -> Batch:
    """The first views' labels, with their features as `pooled`. The caller removes `folder`."""
    files = [folder / f"{start}.safetensors" for start in range(0, images, _CHUNK)]
    done = next((number for number, file in enumerate(files) if not file.exists()), len(files))
    workers = loader_workers(config, compute_device(config))
    loader = DataLoader(draws, _BATCH, sampler=range(done * _CHUNK, images), num_workers=workers)
    with leaving_cores(workers):
        batches = logged(loader, len(loader), title, 30)
        for file in files[done:]:
            parts = []
            for batch in islice(batches, _CHUNK // _BATCH):
                pooled = pool(batch.pop("pixels"), batch.pop("face"))
                parts.append({key: own.clone() for key, own in batch.items()} | {"pooled": pooled})
            with atomic(file) as scratch:
                save_file(_joined(parts), scratch)
    return _joined([load_file(file) for file in files])


def std_and_mean(features: Tensor) -> tuple[Tensor, Tensor]:
    """To standardise by. The std has a floor, so that a nearly constant feature stays small."""
    std, mean = torch.std_mean(features, 0)
    return std + 0.05 * std.median(), mean


def _joined(parts: list[Batch]) -> Batch:
    return {key: torch.cat([part.pop(key) for part in parts]) for key in list(parts[0])}
