import numpy as np
from PIL import Image, ImageDraw

from unspoof.data.manifest import Sample, write_manifest
from unspoof.geometry import Box
from unspoof.inference.finder import FaceFinder
from unspoof.inference.landmarks import Landmarker
from unspoof.training import api
from unspoof.training.datasets.landmarks import COLUMNS

SETTINGS = {"weights": "random", "size": 64, "epochs": 1, "epoch_images": 1600, "workers": 0}
SETTINGS |= {"batch_size": 16, "precision": "fp32"}


def test_the_finder_learns_to_box_a_shape_in_a_frame_of_any_size(tmp_path):
    def scene(size, box):
        image = Image.new("RGB", size, "#303840")
        if box:
            ImageDraw.Draw(image).ellipse(box.corners, "#f0c090")
        return image

    boxes = [None, *(Box(20 + 8 * n, 30, 36, 46) for n in range(6))]
    rows = [Sample(str(tmp_path / f"{n}.png"), box=box) for n, box in enumerate(boxes)]
    for row in rows:
        scene((128, 128), row.box).save(row.path)
    write_manifest(rows, tmp_path / "faces.csv")
    out = api.train(tmp_path / "faces.csv", tmp_path / "run", "face-finder", **SETTINGS)
    finder = FaceFinder(out / "finder.onnx")
    for size in ((320, 160), (160, 480)):
        # So short a run may box the shape twice, as the processor rounds.
        found = finder.find(scene(size, wanted := Box(70, 60, 28, 36)), threshold=0.3)
        assert len(found) <= 3 and max(map(wanted.iou, found)) > 0.4
        assert finder.find(scene(size, None), threshold=0.3) == []


def test_the_landmark_network_learns_where_the_points_are(tmp_path):
    shape = np.array([[44, 50], [84, 50], [64, 70], [50, 90], [78, 90]])
    face = Box(24, 20, 80, 90)

    def scene(points):
        image = Image.new("RGB", (128, 128), "#303840")
        for point, colour in zip(points, ["red", "red", "lime", "blue", "blue"], strict=True):
            ImageDraw.Draw(image).circle(point.tolist(), 7, colour)
        return image

    rows = []
    for number, shift in enumerate(range(-9, 10, 3)):
        points = shape + np.array([shift, 0])
        cells = dict(zip(COLUMNS, map(str, [*points.ravel(), 0, 0]), strict=True))
        rows.append(Sample(str(tmp_path / f"{number}.png"), box=face, extra=cells))
        scene(points).save(rows[-1].path)
    write_manifest(rows, tmp_path / "faces.csv")
    out = api.train(tmp_path / "faces.csv", tmp_path / "run", "landmarks", **SETTINGS)
    for shift in (-8, 8):
        wanted = shape + np.array([shift, 0])
        found, _ = Landmarker(out / "landmarks.onnx").locate(scene(wanted), face)
        assert np.linalg.norm(found - wanted, axis=1).mean() < 5
