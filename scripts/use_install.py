"""Check a photo, a HEIC, a clip, a camera, the service and a report in this environment."""

import json
import tempfile
import urllib.request
from pathlib import Path

from helpers import handheld, heic, portrait, replay, run, write_video
from servers import FORM, form_body, redis_serving, serving

import unspoof
from unspoof.inference.spec import find_model
from unspoof.inference.widening import widened

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for label in ("live", "attack"):
        (folder / label).mkdir()
    portrait().save(folder / "live/photo.jpg")
    (folder / "live/photo.heic").write_bytes(heic(portrait()))
    clip = write_video(folder / "live/clip.mp4", handheld(portrait(), 12))
    write_video(folder / "attack/clip.mp4", handheld(replay(), 12))
    verdicts = unspoof.score(folder, folder / "scores.csv")
    assert verdicts == {"live": 3, "attack": 1}, verdicts
    run("evaluate", folder / "scores.csv", "--report", folder / "report.html", check=True)
    run("camera", clip, "--no-window", check=True)
    assert widened(find_model("default") / "model.onnx")
    with redis_serving() as store, serving("--store", store) as (url, process):
        for file in (unspoof.EXAMPLE, clip):
            request = urllib.request.Request(f"{url}/v1/check", form_body(file.read_bytes()), FORM)
            with urllib.request.urlopen(request) as response:
                assert json.load(response)["verdict"] == "live"
        with urllib.request.urlopen(f"{url}/v1/sessions", b"") as response:
            assert json.load(response)["token"]
    assert process.returncode == 0
print("a photo, a clip, a report and the service all work")
