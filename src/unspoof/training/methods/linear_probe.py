"""Fitting the heads on the frozen backbone: the whole default recipe, or fine-tuning's start."""

import shutil
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from unspoof.errors import UnspoofError
from unspoof.file_names import FEATURES_FOLDER, PROBE_FILE
from unspoof.files import atomic
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Draw, Draws
from unspoof.training.engine.devices import compute_device, precision
from unspoof.training.engine.loop import Batch
from unspoof.training.engine.run_folder import make_once
from unspoof.training.families import FAMILIES
from unspoof.training.methods.features import MAX_VIEWS, Pool, pooled_views, std_and_mean
from unspoof.training.models.classifier import SILENT_BIAS, Classifier

_MIN_FAMILY = 8  # A rarer family joins the commonest.


class HeadRecipe(NamedTuple):
    penalty: float = 0.1
    first_depth: int = 0
    margin: float = 0.0  # Added to the logit, in favour of live.


# Chosen on dev. Drawn attacks differ from real ones most in the early blocks' textures.
_RECIPES = {
    "mask": HeadRecipe(0.02, 1, 0.6),
    "filter": HeadRecipe(0.1, 0, -0.7),
    "tight": HeadRecipe(0.03, 0, 0.3),
    "print": HeadRecipe(0.1, 2, -0.5),
}
_FACE_RECIPE = HeadRecipe(margin=-1.5)  # Half way to the least face-like person in dev.


def start_from_probe(
    network: Classifier, draw: Draw, rows: int, config: TrainConfig, folder: Path
) -> None:
    device = compute_device(config)
    half = precision(config, device) == "bf16-mixed"

    def pool(pixels: Tensor, face: Tensor) -> Tensor:
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, half):
            return network.pool(pixels.to(device), face.to(device))[0].float().cpu()

    network.to(device).eval()
    fit = probed(pool, draw, rows, network.head.out_features - 1, network.depths, config, folder)
    network.cpu().train().load_state_dict(network.state_dict() | fit)


def probed(
    pool: Pool, draw: Draw, rows: int, heads: int, depths: int, config: TrainConfig, folder: Path
) -> Batch:
    """`fit_heads` on a run's views, or what it gave before."""
    file, images = folder / PROBE_FILE, min(config.probe_images, MAX_VIEWS * rows)

    def probe() -> None:
        draws, cache = Draws(draw, config.seed + 2**32), folder / FEATURES_FOLDER
        views = pooled_views(pool, draws, images, config, cache, "fitting the heads")
        with atomic(file) as scratch:
            save_file(fit_heads(views, heads, depths), scratch)
        shutil.rmtree(cache, ignore_errors=True)

    make_once(file, probe)
    return load_file(file)


def fit_heads(views: Batch, heads: int, depths: int) -> Batch:
    """The classifier's standardisation and heads. Each head sets its family against all live."""
    is_face, live = views["is_face"] > 0, views["target"] > 0.5
    attack, features = is_face & ~live, views["pooled"]
    if not (live.any() and attack.any()):
        raise UnspoofError("the heads saw only one label: raise probe_images")
    std, mean = std_and_mean(features[is_face])
    features = features.sub_(mean).div_(std)
    family = views["family"].clamp(0, heads - 1)
    counts = family[attack].bincount(minlength=heads)
    family = torch.where(counts[family] < _MIN_FAMILY, counts.argmax(), family)
    solved = torch.zeros(heads + 1, features.shape[1] + 1)
    solved[:, -1] = SILENT_BIAS
    for head in family[attack].unique().tolist():
        rows = live | (attack & (family == head))
        weights = 0.5 / torch.where(live[rows], live.sum(), rows.sum() - live.sum())
        recipe = _RECIPES.get(list(FAMILIES)[head], HeadRecipe())
        solved[head] = _by_depth(features[rows], live[rows], weights, depths, recipe)
    if not is_face.all():
        solved[-1] = _by_depth(
            features, is_face, torch.ones(len(live)) / len(live), depths, _FACE_RECIPE
        )
    weight, bias = solved[:, :-1].contiguous(), solved[:, -1].contiguous()
    return {"head.weight": weight, "head.bias": bias, "mean": mean, "std": std}


def _by_depth(
    features: Tensor, positive: Tensor, weights: Tensor, depths: int, recipe: HeadRecipe
) -> Tensor:
    """The mean of one fit a depth, in which the last makes half, as weights and then a bias.

    One fit over all depths leans on the early blocks' colours, which fail on new cameras.
    """
    shares = torch.ones(depths)
    shares[: min(recipe.first_depth, depths - 1)] = 0
    shares[-1] = shares[:-1].sum().clamp(min=1)
    parts = zip(features.chunk(depths, 1), shares / shares.sum(), strict=True)
    fits = torch.stack(
        [
            share * _logistic(part.contiguous(), positive, weights, recipe.penalty)
            for part, share in parts
        ]
    )
    return torch.cat([fits[:, :-1].flatten(), fits[:, -1].sum()[None] + recipe.margin])


def _logistic(features: Tensor, positive: Tensor, weights: Tensor, penalty: float) -> Tensor:
    solution = torch.zeros(features.shape[1] + 1, requires_grad=True)
    optimizer = torch.optim.LBFGS([solution], max_iter=60, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimizer.zero_grad()
        logits = features @ solution[:-1] + solution[-1]
        loss = functional.binary_cross_entropy_with_logits(
            logits, positive.float(), weights, reduction="sum"
        )
        (loss := loss + penalty / 2 * solution[:-1].square().sum()).backward()
        return loss

    optimizer.step(cost)
    return solution.detach()
