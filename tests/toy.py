"""A generated data set and settings that train in seconds."""

import numpy as np
from PIL import Image

from unspoof.data.manifest import Sample, write_manifest
from unspoof.geometry import Box

SMALL = {"weights": "random", "size": 32, "gates": False, "workers": 0, "accelerator": "cpu"}
SMALL |= {"precision": "fp32", "batch_size": 8, "epochs": 2, "epoch_images": 48}
VIT = SMALL | {"backbone": "test_vit", "probe_images": 48, "simulate": 0, "lr": 1e-4}
CNN = SMALL | {"backbone": "test_efficientnet", "lr": 3e-3, "head_lr": 1e-2, "augment": "camera"}
DINO = SMALL | {"backbone": "test_vit", "size": 112, "local_size": 112, "local_crops": 1}
DINO |= {"prototypes": 64, "head_width": 32, "lr": 1e-4, "batch_size": 4, "epoch_images": 16}


def make_data(folder, telltale="colour"):
    """Attacks are blue or, with `telltale="depth"`, differ only in being flat."""
    rng, samples = np.random.default_rng(0), []
    bulge = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 32)] * 2)) ** 2
    for number in range(120):
        split = ("train", "train", "train", "dev", "test")[number // 24]
        live = number % 2 == 0
        tint = (150, 110, 70) if live or telltale == "depth" else (70, 110, 170)
        pixels = (rng.normal(tint, 20, (8, 8, 3))).clip(0, 255).astype(np.uint8)
        sample = Sample(str(folder / f"{number}.png"), "live" if live else "attack", split=split)
        sample.subject, sample.box = f"s{number // 6}", Box(16, 16, 32, 32)
        Image.fromarray(pixels).resize((64, 64)).save(sample.path)
        if 48 <= number < 72:
            sample.label = ""
        if telltale == "depth":
            sample.depth, sample.ir = (str(folder / f"{number}-{p}.png") for p in ("depth", "ir"))
            depth = rng.uniform(400, 900) * (1 + 2 * bulge * live) + rng.normal(0, 4, (32, 32))
            Image.fromarray(depth.astype(np.uint16)).save(sample.depth)
            Image.fromarray(rng.integers(110, 140, (32, 32), np.uint8)).save(sample.ir)
        samples.append(sample)
    write_manifest(samples, folder / "data.csv")
    return folder / "data.csv"


def flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
