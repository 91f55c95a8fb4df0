"""Fitting the heads on the frozen backbone: the whole default recipe, or fine-tuning's start."""

import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader

from unspoof.errors import UnspoofError
from unspoof.file_names import FEATURES_FOLDER, PROBE_FILE
from unspoof.files import atomic
from unspoof.progress import logged
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Draw, Draws
from unspoof.training.engine.devices import compute_device, leaving_cores, loader_workers, precision
from unspoof.training.engine.loop import Batch
from unspoof.training.engine.run_folder import make_once
from unspoof.training.models.classifier import Classifier

_PENALTY = 0.1
_MAX_VIEWS = 20  # For each row, so that a small manifest trains in little time.
_BATCH, _CHUNK = 8, 1000
_MIN_FAMILY = 8  # A rarer family joins the commonest.
_SILENT_BIAS = 100.0  # For a head with nothing to learn, so that it never decides.


def start_from_probe(
    network: Classifier, draw: Draw, rows: int, config: TrainConfig, folder: Path
) -> None:
    file, images = folder / PROBE_FILE, min(config.probe_images, _MAX_VIEWS * rows)

    def probe() -> None:
        with leaving_cores(loader_workers(config, compute_device(config))):
            chunks = list(_pooled_chunks(network, draw, images, config, folder / FEATURES_FOLDER))
        views = {key: torch.cat([chunk.pop(key) for chunk in chunks]) for key in list(chunks[0])}
        with atomic(file) as scratch:
            save_file(fit_heads(views, network.head.out_features - 1, network.depths), scratch)
        shutil.rmtree(folder / FEATURES_FOLDER, ignore_errors=True)

    make_once(file, probe)
    network.load_state_dict(network.state_dict() | load_file(file))


def _pooled_chunks(
    network: Classifier, draw: Draw, images: int, config: TrainConfig, folder: Path
) -> Iterator[Batch]:
    """The views' features and labels, saved a chunk at a time so that a stopped run continues."""
    files = [folder / f"{start}.safetensors" for start in range(0, images, _CHUNK)]
    done = next((number for number, file in enumerate(files) if not file.exists()), len(files))
    yield from map(load_file, files[:done])
    device = compute_device(config)
    loader = DataLoader(
        Draws(draw, config.seed + 2**32),
        batch_size=_BATCH,
        sampler=range(done * _CHUNK, images),
        num_workers=loader_workers(config, device),
    )
    batches = logged(loader, len(loader), "fitting the heads", 30)
    network.to(device).eval()
    half = precision(config, device) == "bf16-mixed"
    for file in files[done:]:
        parts = []
        for batch in islice(batches, _CHUNK // _BATCH):
            with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, half):
                inputs = (batch.pop(name).to(device) for name in ("pixels", "face"))
                pooled = network.pool(*inputs)[0].float().cpu()
            parts.append({key: value.clone() for key, value in batch.items()} | {"pooled": pooled})
        chunk = {key: torch.cat([part[key] for part in parts]) for key in parts[0]}
        with atomic(file) as scratch:
            save_file(chunk, scratch)
        yield chunk
    network.cpu().train()


def fit_heads(views: Batch, heads: int, depths: int) -> Batch:
    """The classifier's standardisation and heads. Each head sets its family against all live."""
    is_face, live = views["is_face"] > 0, views["target"] > 0.5
    attack, features = is_face & ~live, views["pooled"]
    if not (live.any() and attack.any()):
        raise UnspoofError("the heads saw only one label: raise probe_images")
    std, mean = torch.std_mean(features[is_face], 0)
    std = std + 0.05 * std.median()
    features = features.sub_(mean).div_(std)
    family = views["family"].clamp(0, heads - 1)
    counts = family[attack].bincount(minlength=heads)
    family = torch.where(counts[family] < _MIN_FAMILY, counts.argmax(), family)
    solved = torch.zeros(heads + 1, features.shape[1] + 1)
    solved[:, -1] = _SILENT_BIAS
    for head in family[attack].unique().tolist():
        rows = live | (attack & (family == head))
        weights = 0.5 / torch.where(live[rows], live.sum(), rows.sum() - live.sum())
        solved[head] = _by_depth(features[rows], live[rows], weights, depths)
    if not is_face.all():
        solved[-1] = _by_depth(features, is_face, torch.ones(len(live)) / len(live), depths)
    weight, bias = solved[:, :-1].contiguous(), solved[:, -1].contiguous()
    return {"head.weight": weight, "head.bias": bias, "mean": mean, "std": std}


def _by_depth(features: Tensor, positive: Tensor, weights: Tensor, depths: int) -> Tensor:
    """The mean of one fit a depth, the last counted twice, as weights and then a bias.

    One fit over all depths leans on the early blocks' colours, which fail on new cameras.
    """
    shares = torch.tensor([1.0] * (depths - 1) + [2.0]) / (depths + 1)
    fits = [_logistic(part.contiguous(), positive, weights) for part in features.chunk(depths, 1)]
    shared = torch.stack(fits) * shares[:, None]
    return torch.cat([shared[:, :-1].flatten(), shared[:, -1].sum()[None]])


def _logistic(features: Tensor, positive: Tensor, weights: Tensor) -> Tensor:
    solution = torch.zeros(features.shape[1] + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([solution], max_iter=60, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimizer.zero_grad()
        logits = features @ solution[:-1] + solution[-1]
        loss = functional.binary_cross_entropy_with_logits(
            logits, positive.float(), weights, reduction="sum"
        )
        (loss := loss + _PENALTY / 2 * solution[:-1].square().sum()).backward()
        return loss

    optimizer.step(cost)
    return solution.detach()
