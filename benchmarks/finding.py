"""The face finder's and the landmarks' figures, as a part of `accuracy.py`."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from common import corpus_rows, row, share

from unspoof import Result
from unspoof.data.manifest import Sample
from unspoof.inference.checker import try_check
from unspoof.inference.finder import SMALLEST_FACE
from unspoof.inference.predictor import Predictor, open_model

_POINTS = [f"{p}_{axis}" for p in ("eye1", "eye2", "nose", "mouth1", "mouth2") for axis in "xy"]


def finder(corpus: Path, model: str, split: str, stride: int) -> None:
    photos: dict[str, list[Sample]] = defaultdict(list)
    for sample in corpus_rows(corpus, split, table="faces"):
        photos[sample.path] += [sample] if sample.box else []
    predictor = Predictor(*open_model(model), threads=1)
    found, boxes, points, angles = [], [], [], []
    for path in [path for path in photos if photos[path]][::stride]:
        frame = predictor.load(path)
        ours, labelled = predictor.finder.find(frame.image), photos[path]
        boxes += [len(ours)] if len(labelled) == 1 else []
        for face in labelled:
            box = face.box.scaled(frame.scale)
            if not face.extra["yaw"] or max(box[2:]) < SMALLEST_FACE * min(frame.image.size):
                continue
            best = max(ours, key=box.iou, default=None)
            found.append(best is not None and best.iou(box) >= 0.4)
            if found[-1]:
                located, pose = predictor.landmarker.locate(frame.image, best)
                wanted = (
                    np.array([float(face.extra[n]) for n in _POINTS]).reshape(5, 2) * frame.scale
                )
                yaw, pitch = float(face.extra["yaw"]), float(face.extra["pitch"])
                angles.append((abs(pose.yaw - yaw), abs(pose.pitch - pitch)))
                if max(abs(yaw), abs(pitch)) <= 30:
                    apart = np.linalg.norm(wanted[1] - wanted[0])
                    points.append(np.linalg.norm(located - wanted, axis=1).mean() / apart)
    row("faces with landmark labels, found", share(found))
    row("boxes a one-face frame", f"{np.mean(boxes):.3f}")
    row("point error within 30 degrees, in eye distances", f"{np.mean(points):.1%}")
    row("yaw and pitch error, in degrees", *np.mean(angles, 0).round(1))
    empty: list[Result] = list(predictor.map(try_check, (p for p in photos if not photos[p])))
    names = [Path(result.source or "").name for result in empty if result]
    row("no face, called live", share([bool(result) for result in empty]), *names)
    row("no face, but one reported", share([bool(result.faces) for result in empty]))
