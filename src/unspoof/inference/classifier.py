"""A model folder's network and heads."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unspoof.errors import UnspoofError
from unspoof.file_names import GRAPH_FILE
from unspoof.inference.batching import Batcher
from unspoof.inference.crop import View
from unspoof.inference.runtime import Device, LateSession, open_session
from unspoof.inference.spec import Crop, ModelSpec, model_file

Floats = NDArray[np.float32]


class Look(NamedTuple):
    """What the network and its heads make of one face."""

    embedding: Floats
    logits: NDArray[np.float64]
    face_logit: float
    evidence: Floats


class ClassifierGraph:
    """`twin` is the same graph, open at another size. With one, this loads when first needed."""

    def __init__(
        self,
        folder: Path,
        spec: ModelSpec,
        threads: int,
        device: Device,
        twin: "ClassifierGraph | None" = None,
    ) -> None:
        self._spec, self.first_crop = spec, spec.crop
        # A processor gains nothing from batches, and a graph whose axes are all fixed is quicker.
        axes = {"size": spec.crop.size} | ({} if device == "cuda" else {"batch": 1})
        opener = LateSession if twin else open_session
        self._session: Any = opener(model_file(folder, GRAPH_FILE), threads, device, **axes)
        shapes = {item.name: item.shape for item in (twin or self)._session.get_inputs()}
        batch = "batch" if shapes.get("face") == ["batch", 4] else 1
        self._batcher = Batcher(self._run_many) if batch == "batch" else None
        size = (twin or self).first_crop.size
        pixels = [batch, size, size, 3 + len(spec.crop.planes)]
        widths = {len(head.weights) for head in (*spec.heads, spec.face_head) if head}
        # A graph from format 1 takes its one head as a vector.
        heads = {"heads": [len(spec.heads), *widths]} if "heads" in shapes else {"head": [*widths]}
        if shapes != {"pixels": pixels, "face": [batch, 4], **heads} or (
            "head" in shapes and len(spec.heads) > 1
        ):
            raise UnspoofError(f"the graph and the description in {folder} do not belong together")
        self._weights = np.array([head.weights for head in spec.heads], np.float32)
        self._biases = np.array([head.bias for head in spec.heads])
        self._heads = {name: self._weights.reshape(shape) for name, shape in heads.items()}
        self._face_weights = np.array(spec.face_head.weights if spec.face_head else (), np.float32)

    def embed(self, view: View) -> tuple[Floats, Floats]:
        """A crop's embedding, and each patch's evidence for each head."""
        return self.run(view.pixels(), np.array(view.face, np.float32))

    def run(self, pixels: NDArray[np.uint8], face: Floats) -> tuple[Floats, Floats]:
        return (
            self._batcher((pixels, face)) if self._batcher else self._run_many([(pixels, face)])[0]
        )

    def _run_many(
        self, crops: list[tuple[NDArray[np.uint8], Floats]]
    ) -> list[tuple[Floats, Floats]]:
        pixels, faces = map(np.stack, zip(*crops, strict=True))
        inputs = {"pixels": pixels, "face": faces, **self._heads}
        embeddings, evidence = self._session.run(["embedding", "evidence"], inputs)
        evidence = evidence.reshape(len(crops), -1, *evidence.shape[-2:])
        return list(zip(embeddings, evidence, strict=True))

    def logits(self, embedding: Floats) -> NDArray[np.float64]:
        """One for each head."""
        return np.asarray(self._weights @ embedding + self._biases)

    def logit(self, embedding: Floats) -> float:
        return float(self.logits(embedding).min())

    def face_logit(self, embedding: Floats) -> float:
        """Below zero, it is not a human face."""
        head = self._spec.face_head
        return float(embedding @ self._face_weights) + head.bias if head else math.inf

    def look(self, cut: Callable[[Crop], View], enough: float = math.inf) -> Look:
        """`cut` gives the face's view for a crop. A glance with a logit of `enough` is believed."""
        embedding, evidence = self.embed(cut(self._spec.crop))
        return Look(embedding, self.logits(embedding), self.face_logit(embedding), evidence)
