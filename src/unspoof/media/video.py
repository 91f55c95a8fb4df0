"""Sampling a video's frames evenly, through PyAV."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import av
import av.container
from PIL import Image

from unspoof.errors import LimitError, MediaError
from unspoof.media.formats import video_container
from unspoof.media.sources import Encoded, limit_bytes, open_encoded, read_head

MAX_BYTES = 8_000_000_000
MAX_SECONDS = 600
MAX_PIXELS = 36_000_000  # 8K
MAX_FRAMES = MAX_SECONDS * 240
SAMPLES_A_SECOND = 3


@dataclass(frozen=True)
class Shot:
    """A sampled frame, not yet converted to RGB."""

    time: float
    frame: av.VideoFrame

    @property
    def shorter_side(self) -> int:
        return min(self.frame.width, self.frame.height)

    def image(self, side: int | None = None) -> Image.Image:
        """Upright RGB, shrunk by a whole factor while the shorter side stays at least `side`."""
        frame = self.frame
        factor = max(self.shorter_side // side, 1) if side else 1
        small = frame.reformat(frame.width // factor, frame.height // factor, interpolation="AREA")
        image = Image.fromarray(small.to_ndarray(format="rgb24"))
        return image.rotate(frame.rotation, expand=True) if frame.rotation else image


class Video:
    """Iterating gives the first frame of each slot of time. Then `seconds` is the length."""

    def __init__(self, source: Encoded, rate: float = SAMPLES_A_SECOND) -> None:
        self._source, self._rate = source, rate
        self.seconds = 0.0

    def __iter__(self) -> Iterator[Shot]:
        with open_encoded(self._source) as stream:
            try:
                with _open_container(stream) as container:
                    yield from self._sample(container)
            except (av.FFmpegError, OSError) as error:
                raise MediaError(f"the video is damaged or cut off ({error.strerror})") from error

    def _sample(self, container: av.container.InputContainer) -> Iterator[Shot]:
        stream = _video_stream(container)
        start = float((stream.start_time or 0) * (stream.time_base or 0))
        step = 1 / float(stream.guessed_rate or 25)
        # AVI has no presentation times, so its frames are counted.
        timed = container.format.name != "avi"
        seen: set[int] = set()
        last_slot, end, packets = None, 0.0, 0
        for packet in container.demux():
            if packet.is_corrupt:
                raise MediaError("the video is damaged or cut off")
            stamp = packet.pts if timed else packet.dts
            at = None if stamp is None else float(stamp * (packet.time_base or 0))
            if at is not None:
                end = max(end, at + float((packet.duration or 0) * (packet.time_base or 0)))
            if packet.stream is not stream:
                continue
            packets += 1
            if packets > MAX_FRAMES or end - start > MAX_SECONDS + 1:
                raise LimitError(f"the video is past the limit of {MAX_SECONDS} seconds")
            # Frames that are neither sampled nor referred to need no decoding.
            spare = False
            if timed and at is not None:
                slot = self._slot(at - start)
                spare = slot in seen and self._slot(at - start - step) == slot
                seen.add(slot)
            stream.codec_context.skip_frame = "NONREF" if spare else "DEFAULT"
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise MediaError("the video is damaged or cut off")
                time = frame.time - start if timed and frame.pts is not None else self.seconds
                self.seconds = max(self.seconds, time + step)
                if (slot := self._slot(time)) != last_slot:
                    last_slot = slot
                    yield Shot(time, frame)
        if last_slot is None:
            raise MediaError("the video has no frames")
        declared = (container.duration or 0) / av.time_base if timed else stream.frames * step
        if end < declared - max(2 * step, 0.25):
            raise MediaError(f"the video is cut off at {end:.1f} of {declared:.1f} seconds")

    def _slot(self, time: float) -> int:
        return math.floor((time + 0.002) * self._rate)  # Times may be rounded to milliseconds.


def _open_container(stream: IO[bytes]) -> av.container.InputContainer:
    name = video_container(read_head(stream))
    if name is None:
        raise MediaError("not a video in a supported container")
    limit_bytes(stream, MAX_BYTES, "video")
    # Naming the container stops FFmpeg from guessing a playlist, and it may open nothing else.
    return av.open(
        stream,
        "r",
        format=name,
        container_options={"protocol_whitelist": "none"},
        options={"max_pixels": str(MAX_PIXELS)},
        metadata_errors="replace",
    )


def _video_stream(container: av.container.InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise MediaError("the file has no video in a supported codec")
    if (seconds := (container.duration or 0) / av.time_base) > MAX_SECONDS:
        raise LimitError(f"the video lasts {seconds:.0f} seconds; the limit is {MAX_SECONDS}")
    if stream.width * stream.height > MAX_PIXELS:
        raise LimitError(f"the video's frames are past the limit of {MAX_PIXELS // 10**6} MP")
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    stream.thread_type = "AUTO"
    return stream
