"""The window: a mirror, with boxes and one line of text."""

import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from unspoof.inference.explain import draw
from unspoof.inference.results import Result
from unspoof.media.images import Frame

_TITLE = "unspoof (q to stop)"
_WIDTH, _HEIGHT, _BAR = 960, 720, 56
_ESCAPE = 27


def has_desktop() -> bool:
    """Tried in another process, since OpenCV's Qt aborts one that cannot open a window."""
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        return False
    trial = [sys.executable, "-P", "-c", "import cv2; cv2.namedWindow('unspoof')"]
    return subprocess.run(trial, capture_output=True).returncode == 0


def compose(image: Image.Image, caption: str, result: Result | None) -> Image.Image:
    """Mirrored, so that a turn to the person's left shows on the left."""
    shown = ImageOps.mirror(ImageOps.contain(image, (_WIDTH, _HEIGHT), Image.Resampling.BILINEAR))
    if result is not None and result.faces:
        faces = tuple(
            replace(
                face.without_pixels(), box=face.box._replace(x=image.width - face.box.corners[2])
            )
            for face in result.faces
        )
        shown = draw(Frame(shown, shown.width / image.width), replace(result, faces=faces))
    page = Image.new("RGB", (_WIDTH, shown.height + _BAR))
    page.paste(shown, ((_WIDTH - shown.width) // 2, _BAR))
    font = ImageFont.load_default(min(28, 1900 // max(len(caption), 1)))
    ImageDraw.Draw(page).text((_WIDTH / 2, _BAR / 2), caption, "white", font, "mm")
    return page


class Window:
    def __init__(self) -> None:
        cv2.namedWindow(_TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)

    def show(self, picture: Image.Image, milliseconds: int = 1) -> bool:
        """False once the person has pressed q or Escape, or closed the window."""
        cv2.imshow(_TITLE, np.asarray(picture)[..., ::-1])
        stopped = cv2.waitKey(milliseconds) & 0xFF in (ord("q"), _ESCAPE)
        return not stopped and cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE) != 0

    def close(self) -> None:
        cv2.destroyAllWindows()
