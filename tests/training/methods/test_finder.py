from PIL import Image, ImageDraw

from unspoof.data.manifest import Sample, write_manifest
from unspoof.geometry import Box
from unspoof.inference.finder import FaceFinder
from unspoof.training import api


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
    settings = {"weights": "random", "size": 64, "epochs": 1, "epoch_images": 2400, "workers": 0}
    settings |= {"batch_size": 16, "precision": "fp32"}
    out = api.train(tmp_path / "faces.csv", tmp_path / "run", "face-finder", **settings)
    finder = FaceFinder(out / "finder.onnx")
    for size in ((320, 160), (160, 480)):
        (found,) = finder.find(scene(size, wanted := Box(70, 60, 28, 36)), threshold=0.3)
        assert found.iou(wanted) > 0.5
        assert finder.find(scene(size, None), threshold=0.3) == []
