"""Frames from a local camera, or from a video file in its place."""

import os
import time as clock
from collections.abc import Generator

import cv2
from PIL import Image

from unspoof.errors import MediaError, UnspoofError
from unspoof.media.arrays import from_array
from unspoof.media.sources import is_video

Source = int | str | os.PathLike[str]

_FILE_RATE = 10  # Frames a second, as a check on a laptop would take them from a camera.


def frames(source: Source, paced: bool = False) -> Generator[tuple[Image.Image, float]]:
    """Each frame with its time in seconds. `paced` plays a file no faster than it was filmed."""
    name = str(source)
    device = name.isdecimal() or name.startswith(("/dev/video", "/dev/v4l/"))
    # OpenCV would also open addresses, playlists and pipelines.
    if not device and not is_video(name):
        raise MediaError("not a video: give a camera's number, such as 0, or a video file")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = (
        cv2.VideoCapture(int(name)) if name.isdecimal() else cv2.VideoCapture(os.path.abspath(name))
    )
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # Or a slow check would be shown old frames.
        started, slot = clock.monotonic(), None
        while capture.grab():
            time = (
                clock.monotonic() - started if device else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            )
            if not device and int(time * _FILE_RATE + 0.01) == slot:
                continue
            slot, (decoded, pixels) = int(time * _FILE_RATE + 0.01), capture.retrieve()
            if not decoded:
                break
            clock.sleep(paced * min(max(started + time - clock.monotonic(), 0), 1))
            yield from_array(pixels, bgr=True), time
    finally:
        capture.release()
    if device and slot is None:
        raise UnspoofError(
            f"cannot open camera {name}: check that it is plugged in, that this program may use "
            "it, and that no other is using it"
        )
    if device:
        raise UnspoofError(f"camera {name} stopped sending frames")
    if slot is None:
        raise MediaError("the video has no frames that can be read")
