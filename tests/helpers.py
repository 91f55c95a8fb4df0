"""Inputs that the tests make for themselves."""

import io
import json
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

import unspoof

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "samples"


def portrait():
    """The bundled example, framed as a webcam would see it."""
    return Image.open(unspoof.EXAMPLE).crop((20, 0, 420, 300)).resize((640, 480))


def replay():
    """The same portrait on a phone's screen, in front of a wall."""
    scene = Image.linear_gradient("L").resize((640, 480)).convert("RGB")
    scene = Image.blend(scene, Image.new("RGB", scene.size, (170, 140, 110)), 0.8)
    ImageDraw.Draw(scene).rounded_rectangle((200, 40, 440, 460), 22, (18, 18, 22), "grey", 2)
    shown = Image.open(unspoof.EXAMPLE).crop((135, 0, 315, 290)).resize((216, 350))
    shown = Image.blend(
        ImageEnhance.Color(shown).enhance(0.8), Image.new("RGB", shown.size, "#b8d0ff"), 0.2
    )
    scene.paste(shown, (212, 75))
    return scene


def scenery(seed=0):
    blobs = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(blobs).resize((640, 480))


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **({"quality": 92} | options))
    return buffer.getvalue()


def write_video(path, frames, fps=12, codec="libx264", rotation=0, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, fps)
        stream.width, stream.height = frames[0].size
        stream.pix_fmt = "yuv420p"
        stream.bit_rate = 3_000_000
        stream.options = {"preset": "veryfast", "deadline": "realtime"}
        if rotation:
            stream.set_display_rotation(rotation)
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def command(*arguments):
    return [sys.executable, "-m", "unspoof", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def json_lines(process):
    return [json.loads(line) for line in process.stdout.splitlines()]
