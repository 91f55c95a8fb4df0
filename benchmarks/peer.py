"""YuNet and the MiniFASNet pair, from JPEG bytes to a score, as their makers run them."""

from pathlib import Path

import cv2
import numpy as np

from unspoof.inference.runtime import open_session

_SCALES = {"MiniFASNetV2.onnx": 2.7, "MiniFASNetV1SE.onnx": 4.0}


class Peer:
    """`folder` holds the two classifiers and YuNet's `detector.onnx`."""

    def __init__(self, folder: Path, detector_threads: int, classifier_threads: int) -> None:
        self._threads = detector_threads
        self._detector = cv2.FaceDetectorYN.create(
            str(folder / "detector.onnx"), "", (320, 320), 0.6
        )
        self._models = [
            (open_session(folder / name, classifier_threads), s) for name, s in _SCALES.items()
        ]

    def prepare(self) -> None:
        """OpenCV's thread count is global, so it is set before each turn."""
        cv2.setNumThreads(self._threads)

    def score(self, content: bytes) -> float | None:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
        height, width = image.shape[:2]
        zoom = 320 / max(height, width)
        small = cv2.resize(image, None, fx=zoom, fy=zoom)
        self._detector.setInputSize(small.shape[1::-1])
        _, faces = self._detector.detect(small)
        if faces is None:
            return None
        x, y, w, h = max(faces, key=lambda face: face[2] * face[3])[:4] / zoom
        chances = []
        for session, scale in self._models:
            grown = min(scale, (width - 1) / w, (height - 1) / h)
            left = int(np.clip(x + w / 2 - w * grown / 2, 0, width - 1 - w * grown))
            top = int(np.clip(y + h / 2 - h * grown / 2, 0, height - 1 - h * grown))
            crop = image[top : top + int(h * grown) + 1, left : left + int(w * grown) + 1]
            pixels = cv2.resize(crop, (80, 80)).transpose(2, 0, 1)[None].astype(np.float32)
            odds = np.exp(session.run(None, {session.get_inputs()[0].name: pixels})[0][0])
            chances.append(odds[1] / odds.sum())
        return float(np.mean(chances))
