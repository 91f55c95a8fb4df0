"""Faces for the landmark network: boxed loosely, tilted, and tipped as a flat photo would be."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import ImageDraw, ImageOps

from unspoof.data.manifest import Sample
from unspoof.data.tables import parse_number
from unspoof.errors import UnspoofError
from unspoof.inference.landmarks import face_window, window_pixels
from unspoof.media.warp import Matrix, project
from unspoof.synthetic.tones import log_uniform
from unspoof.training.augment.photometric import vary_camera
from unspoof.training.datasets.draws import Example, Rng
from unspoof.training.datasets.sampling import Pool, read_frame

POINTS = [
    f"{name}_{axis}" for name in ("eye1", "eye2", "nose", "mouth1", "mouth2") for axis in "xy"
]
COLUMNS = [*POINTS, "yaw", "pitch"]
_MIRRORED = [1, 0, 2, 4, 3]
_MIN_HEIGHT = 36
_TIPPED_SHARE = 0.35


def _labels(sample: Sample) -> np.typing.NDArray[np.float64]:
    try:
        return np.array([parse_number(sample.extra[name]) for name in COLUMNS]).reshape(6, 2)
    except ValueError:
        raise UnspoofError(f"a landmark or angle of {sample.path} is not a number") from None


class LandmarkExamples:
    def __init__(self, samples: Sequence[Sample], size: int) -> None:
        self._size, rows = size, []
        for sample in samples:
            if sample.box and sample.box.h >= _MIN_HEIGHT and all(map(sample.extra.get, COLUMNS)):
                # Most faces look ahead, and a session rests on those that do not.
                weight = sample.weight * min(1 + (np.hypot(*_labels(sample)[5]) / 20) ** 2, 5)
                rows.append(replace(sample, extra=sample.extra | {"weight": str(weight)}))
        if not rows:
            raise UnspoofError(f"landmarks need train rows with a box and {', '.join(COLUMNS)}")
        self._pool = Pool(rows, lambda sample: sample.source)

    def __call__(self, rng: Rng, index: int) -> Example:
        sample = self._pool.draw(rng)
        assert sample.box
        frame, labels = read_frame(sample, 140 if sample.box.h > 260 else 300), _labels(sample)
        face = sample.box.scaled(frame.scale).grown(log_uniform(rng, 0.85, 1.2))
        face = face.moved(*rng.normal(0, 0.045, 2) * face.h)
        tipped = rng.random() < _TIPPED_SHARE
        window = face_window(face) @ _distortion(rng, tipped)
        image = window_pixels(frame.image, window, self._size)
        points, angles = project(np.linalg.inv(window), labels[:5] * frame.scale), labels[5]
        if rng.random() < 0.5:
            image, angles = ImageOps.mirror(image), angles * (-1, 1)
            points = (points * (-1, 1) + (1, 0))[_MIRRORED]
        if rng.random() < 0.1:  # A hand, or a lock of hair.
            corner, shade = rng.uniform(-0.1, 0.9, 2), tuple(rng.integers(0, 256, 3).tolist())
            box = np.append(corner, corner + rng.uniform(0.1, 0.3, 2)) * self._size
            ImageDraw.Draw(image).ellipse(box.tolist(), shade)
        return {
            "pixels": np.array(vary_camera(image, rng, strength=2)),
            "points": points.astype(np.float32),
            "angles": angles.astype(np.float32),
            "has_angles": np.float32(not tipped),
        }


def _distortion(rng: Rng, tipped: bool) -> Matrix:
    """About the middle of the unit square: a tilt, and for a tipped photo, foreshortening."""

    def turn(radians: float) -> Matrix:
        cos, sin = np.cos(radians), np.sin(radians)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    matrix = turn(rng.normal(0, 0.18))
    if tipped:
        axis = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
        stretch = rng.uniform(1, 1.9)
        tip = np.array([[stretch, 0, 0], [0, 1, 0], [rng.uniform(-0.35, 0.35), 0, 1]])
        # A finder's box shrinks with a face that is foreshortened from above.
        zoom = min(stretch, 1.3) ** -(np.sin(axis) ** 2)
        matrix = matrix @ turn(axis) @ tip @ turn(-axis) @ np.diag([zoom, zoom, 1])
    centre = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    return np.asarray(centre @ matrix @ np.linalg.inv(centre))
