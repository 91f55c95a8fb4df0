"""What a GPU relies on, run here on a processor."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from helpers import portrait, replay

from unspoof.geometry import Box
from unspoof.inference import classifier
from unspoof.inference.batching import MAX_BATCH, Batcher
from unspoof.inference.crop import crop_face
from unspoof.inference.predictor import open_model
from unspoof.inference.runtime import open_session
from unspoof.inference.widening import widened


def test_calls_that_wait_make_one_batch_and_each_gets_its_own_answer():
    sizes, release = [], threading.Event()

    def doubled(items):
        sizes.append(len(items))
        release.wait()
        return [2 * item for item in items]

    batcher = Batcher(doubled)
    with ThreadPoolExecutor(50) as pool:
        answers = pool.map(batcher, range(50))
        while not sizes or sizes[0] + batcher._waiting.qsize() < 50:
            release.wait(0.001)
        release.set()
        assert list(answers) == [2 * item for item in range(50)]
    assert max(sizes) <= MAX_BATCH and len(sizes) <= 3


def test_a_failed_batch_fails_its_calls_alone():
    batcher = Batcher(lambda items: [1 / item for item in items])
    with pytest.raises(ZeroDivisionError):
        batcher(0)
    assert batcher(2) == 0.5


@pytest.mark.parametrize("model", ["default", "fast"])
def test_the_graph_in_floats_and_in_batches_gives_the_8_bit_logits(model, tmp_path, monkeypatch):
    folder, spec = open_model(model)
    views = [
        crop_face(image, Box(245, 90, 150, 200), spec.crop) for image in (portrait(), replay())
    ]
    plain = classifier.ClassifierGraph(folder, spec, 1, "cpu")
    wanted = [plain.logits(plain.embed(view)[0]) for view in views]

    def as_for_cuda(graph, threads, device, **axes):
        (file := tmp_path / "float.onnx").write_bytes(widened(graph))
        assert "DynamicQuantizeMatMul" not in {n.op_type for n in onnx.load(file).graph.node}
        return open_session(file, threads, "cpu", **axes)

    monkeypatch.setattr(classifier, "open_session", as_for_cuda)
    graph = classifier.ClassifierGraph(folder, spec, 1, "cuda")
    both = graph._run_many([(view.pixels(), np.array(view.face, np.float32)) for view in views])
    assert np.array([graph.logits(own) for own, _ in both]) == pytest.approx(
        np.array(wanted), abs=0.5, rel=0.1
    )
    assert graph.embed(views[1])[1] == pytest.approx(both[1][1], abs=1e-3)
