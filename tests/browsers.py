"""Chromium with a camera stand-in. UNSPOOF_SCREENSHOTS names a folder for pictures of it."""

import json
import os
import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from heads import head, obey
from playwright.sync_api import expect, sync_playwright

from unspoof.media.images import data_url

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP, UPRIGHT, SIDEWAYS = (960, 700), (360, 640), (667, 331)
MOVES = "turn_left", "turn_right", "look_up", "look_down"
expect.set_options(timeout=60_000)

# It shows `actor.frames[move][step]`, and steps toward the move on the screen. It holds each step
# until two frames of it are answered, so that a busy machine misses none of a move.
_CAMERA = """
window.actor = { frames: FRAMES, obey: (prompt) => prompt, streams: [], frozen: false };
actor.held = { answers: 0 };
const send = fetch;
window.fetch = async (...request) => {
  const { held } = actor;
  const response = await send(...request);
  held.answers += response.ok;
  return response;
};
navigator.mediaDevices.getUserMedia = async () => {
  const load = async (src) => {
    const image = Object.assign(new Image(), { src });
    return image.decode().then(() => image);
  };
  const frames = {};
  for (const [move, steps] of Object.entries(actor.frames)) {
    frames[move] = await Promise.all(steps.map((takes) => Promise.all(takes.map(load))));
  }
  const { width, height } = frames.rest[0][0];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const stream = canvas.captureStream();
  let [move, step, tick] = ["rest", 0, 0];
  const timer = setInterval(() => {
    if (!stream.active) clearInterval(timer);
    const card = document.querySelector("unspoof-session").shadowRoot.querySelector("section");
    const wanted = actor.obey(card.dataset.prompt);
    if (!step) move = wanted in frames ? wanted : "rest";
    if (actor.held.answers >= 2) {
      step = move === wanted ? Math.min(step + 1, frames[move].length) : Math.max(step - 1, 0);
      actor.held = { answers: 0 };
    }
    const takes = step ? frames[move][step - 1] : frames.rest[0];
    if (!actor.frozen) canvas.getContext("2d").drawImage(takes[tick++ % takes.length], 0, 0);
  }, 100);
  actor.streams.push(stream);
  return stream;
};
"""


@cache
def person():
    def takes(yaw, pitch, count):
        return [data_url(head(yaw, pitch, seed)) for seed in range(count)]

    def steps(yaw, pitch):
        return [takes(yaw * n / 3, pitch * n / 3, 5 if n == 3 else 1) for n in (1, 2, 3)]

    return {"rest": [takes(0, 0, 7)]} | {move: steps(*obey(move)) for move in MOVES}


def still(image):
    return {"rest": [[data_url(image)]]}


@contextmanager
def chromium():
    flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=BROWSER, args=[*flags, "--use-fake-device-for-media-stream"]
        )


@contextmanager
def browsing(browser, url, frames=None, size=DESKTOP, **options):
    """With no `frames`, the camera is Chromium's own test pattern, and needs permission."""
    with browser.new_context(viewport={"width": size[0], "height": size[1]}, **options) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        if frames:
            page.add_init_script(_CAMERA.replace("FRAMES", json.dumps(frames)))
        page.goto(url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert errors == []
        assert all(own.startswith(("http://127.0.0.1:", "blob:", "data:")) for own in requests)


def resize(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})


def photograph(page, name):
    if folder := os.getenv("UNSPOOF_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))
