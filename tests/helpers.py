"""Inputs that the tests make for themselves."""

import io
import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pillow_heif
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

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


def side_by_side(left, right):
    """The left room fades into the right, as a hard seam looks like the edge of a print."""
    both = Image.new("RGB", (left.width + right.width, left.height))
    both.paste(left)
    both.paste(right, (left.width, 0))
    fade = Image.linear_gradient("L").rotate(-90).resize((right.width // 4, left.height))
    both.paste(ImageOps.mirror(left).crop((0, 0, *fade.size)), (left.width, 0), fade)
    return both


def tilted(image, degrees):
    """As a tilted camera would see it: black corners look like the edge of a print."""
    pad = max(image.size) // 4
    wide = Image.fromarray(np.pad(np.asarray(image), ((pad, pad), (pad, pad), (0, 0)), "symmetric"))
    return ImageOps.crop(wide.rotate(degrees, Image.Resampling.BILINEAR), pad)


def with_a_screen(image):
    """A wider view of the room, with a smaller face on a screen to the right."""
    wide = Image.fromarray(np.pad(np.asarray(image), ((0, 0), (0, 200), (0, 0)), "symmetric"))
    wide.paste(replay().crop((200, 40, 440, 460)).resize((168, 294)), (600, 40))
    return wide


def encoded(image, format="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **({"quality": 92} | options))
    return buffer.getvalue()


def heic(image, **options):
    buffer = io.BytesIO()
    options |= {"quality": 80, "enc_params": {"preset": "ultrafast"}}
    pillow_heif.encode("RGB", image.size, image.tobytes(), buffer, **options)
    return buffer.getvalue()


def handheld(image, count, seed=0):
    """Frames of a scene with a hand's drift and a sensor's noise."""
    rng, pixels = np.random.default_rng(seed), np.asarray(image)
    drifting = (np.roll(pixels, round(6 * np.sin(n / 5)), 1) for n in range(count))
    noisy = (frame + rng.integers(-3, 4, (*pixels.shape[:2], 1), np.int16) for frame in drifting)
    return [Image.fromarray(frame.clip(0, 255).astype(np.uint8)) for frame in noisy]


def write_video(
    path, frames, fps=12, codec="libx264", rotation=0, pixel_aspect=1, **container_options
):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, fps)
        context = stream.codec_context
        context.width, context.height = frames[0].size
        context.pix_fmt, context.bit_rate = "yuv420p", 3_000_000
        quick = {"libx264": {"preset": "veryfast"}, "libvpx": {"deadline": "realtime"}}
        context.options = quick.get(codec.partition("-")[0], {})
        context.sample_aspect_ratio = Fraction(pixel_aspect)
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
