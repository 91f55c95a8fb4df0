"""The code in docs/switching.md, with stand-ins that take what DeepFace and InsightFace take."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import portrait, replay, scenery, side_by_side, tilted

cv2 = pytest.importorskip("cv2")
PAGE = Path(__file__).parents[1] / "docs/switching.md"


def embed(face):
    assert face.shape == (112, 112, 3) and face.dtype == np.uint8
    blue, _, red = face[40:80, 40:72].mean((0, 1))
    assert red > blue, "skin is red in the last channel of BGR"
    return face.astype(float).reshape(1, -1)


def verify(first, second, model_name, detector_backend):
    assert detector_backend == "skip"
    return {"verified": np.abs(embed(first) - embed(cv2.imread(second))).mean() < 15}


def test_the_page_lets_in_a_live_face_and_no_other(checker, tmp_path, monkeypatch, capsys):
    both = side_by_side(portrait(), replay())
    found = [SimpleNamespace(bbox=np.float32(f.box.corners)) for f in checker.check(both).faces]
    app = SimpleNamespace(
        prepare=lambda ctx_id: None,
        get=lambda image: found,
        models={"recognition": SimpleNamespace(get_feat=embed)},
    )
    libraries = {
        "deepface": SimpleNamespace(DeepFace=SimpleNamespace(verify=verify)),
        "insightface.app": SimpleNamespace(FaceAnalysis=lambda: app),
    }
    for name, library in libraries.items():
        monkeypatch.setitem(sys.modules, name, library)
    monkeypatch.chdir(tmp_path)
    tilted(portrait(), 8).save("enrolment.jpg")
    both.save("selfie.jpg")
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), page := {})
    assert capsys.readouterr().out.startswith("live ")
    assert page["deepface_login"](portrait()) == (True, None)
    assert page["deepface_login"](replay()) == (False, None)
    assert "Face the camera" in page["deepface_login"](scenery())[1]
    live, attack, mixed = (np.asarray(image)[..., ::-1] for image in (portrait(), replay(), both))
    assert [face is found[0] for face in page["live_faces"](mixed)] == [True]
    assert page["live_embedding"](live).ndim == 1 and page["live_embedding"](attack) is None
