"""Fitting the heads on the frozen backbone, so that tuning starts without a shock to it."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch.utils.data import DataLoader

from unspoof.calibration.logistic import balanced_weights, fit_logistic
from unspoof.file_names import PROBE_FILE
from unspoof.files import atomic
from unspoof.progress import logged
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Draw, Draws
from unspoof.training.engine.devices import compute_device, loader_workers
from unspoof.training.engine.run_folder import make_once
from unspoof.training.models.classifier import Classifier

_PENALTY = 0.05
_MAX_COMPONENTS = 1024
_MAX_VIEWS = 20  # For each row, so that a small manifest trains in little time.


def start_from_probe(
    network: Classifier, draw: Draw, rows: int, config: TrainConfig, folder: Path
) -> None:
    file, images = folder / PROBE_FILE, min(config.probe_images, _MAX_VIEWS * rows)
    make_once(file, lambda: _fit(network, draw, images, config, file))
    network.load_state_dict(network.state_dict() | load_file(file))


@torch.no_grad()
def _fit(network: Classifier, draw: Draw, images: int, config: TrainConfig, file: Path) -> None:
    device = compute_device(config)
    network.to(device).eval()
    loader = DataLoader(
        Draws(draw, config.seed + 2**32),
        batch_size=8,
        sampler=range(images),
        num_workers=loader_workers(config, device),
    )
    parts = [
        (
            network.embed(b["pixels"].to(device), b["face"].to(device)).cpu(),
            b["target"],
            b["is_face"],
        )
        for b in logged(loader, len(loader), "fitting the head")
    ]
    network.cpu().train()
    pooled, targets, is_face = (torch.cat(column) for column in zip(*parts, strict=True))
    faces = is_face.numpy() > 0
    mean, std = pooled[is_face > 0].mean(0), pooled[is_face > 0].std(0)
    std = std + 0.05 * std.median()
    embeddings = (pooled - mean) / std
    # Solving in the leading components is quicker, and the penalty all but removes the others.
    basis = torch.linalg.svd(embeddings, full_matrices=False).Vh[:_MAX_COMPONENTS]
    reach = 10.0  # A large constant feature leaves the bias nearly unpenalised.
    features = np.column_stack(
        [(embeddings @ basis.T).double().numpy(), np.full(len(faces), reach)]
    )
    live = targets.double().numpy()[faces]
    heads = np.zeros((2, features.shape[1]))
    heads[0] = fit_logistic(features[faces], live, balanced_weights(live > 0.5), _PENALTY)
    if not faces.all():
        heads[1] = fit_logistic(
            features, faces.astype(float), np.full(len(faces), 1 / len(faces)), _PENALTY
        )
    solved = torch.tensor(heads, dtype=torch.float32)
    fitted = {"head.weight": solved[:, :-1] @ basis, "head.bias": solved[:, -1] * reach}
    with atomic(file) as scratch:
        save_file(fitted | {"mean": mean, "std": std}, scratch)
