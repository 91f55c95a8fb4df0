"""`index` on a generated CelebA-Spoof of 600,000 photos, and `evaluate` on 10 million rows.

python benchmarks/scale.py
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import UNSPOOF, jpeg, row
from PIL import Image


def make_celeba(root: Path, photos: int) -> None:
    """Hard links stand in for the files, a hundred photos to a subject."""
    (root / "metas/intra_test").mkdir(parents=True)
    photo, box = jpeg(Image.new("RGB", (450, 600))), b"61 45 61 112 0.9970805"
    for split, numbers in (
        ("train", range(photos * 9 // 10)),
        ("test", range(photos * 9 // 10, photos)),
    ):
        with (root / f"metas/intra_test/{split}_label.json").open("w") as file:
            for number in numbers:
                attack = number % 3 > 0
                stem = f"Data/{split}/{number // 100}/{'spoof' if attack else 'live'}/{number:06}"
                (root / stem).parent.mkdir(parents=True, exist_ok=True)
                for ending, content in ((".jpg", photo), ("_BB.txt", box)):
                    if not (original := root / f"{number // 50_000}{ending}").exists():
                        original.write_bytes(content)
                    os.link(original, root / (stem + ending))
                vector = [0] * 40 + ([1 + number % 10, 1, 1, 1] if attack else [0] * 4)
                file.write(
                    f'{"{" if number == numbers[0] else ","}"{stem}.jpg": {json.dumps(vector)}'
                )
            file.write("}")


def make_scores(file: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    with file.open("w") as stream:
        stream.write("path,label,species,subject,source,split,score\n")
        for start in range(0, rows, 100_000):
            for number, noise in enumerate(rng.normal(0, 0.15, 100_000).tolist(), start):
                kind, mean = ("live,", 0.8) if number % 2 else (f"attack,kind{number % 7}", 0.2)
                subject, split = number // 100, "dev" if number < rows // 5 else "test"
                stream.write(
                    f"{number}.jpg,{kind},s{subject},c{subject % 9},{split},{mean + noise:.6f}\n"
                )


def measure(*arguments: object) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([*UNSPOOF, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    row(
        arguments[0],
        f"{time.perf_counter() - started:.0f} s",
        f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB",
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_celeba(Path(scratch, "celeba"), 600_000)
        measure("index", Path(scratch, "celeba"), "--out", Path(scratch, "data.csv"))
        make_scores(Path(scratch, "scores.csv"), 10_000_000)
        measure("evaluate", Path(scratch, "scores.csv"), "--by", "source")
