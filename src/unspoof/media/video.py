"""Decoding a video through PyAV, into frames as a player shows them."""

import heapq
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

import av
import av.container
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from PIL import Image

from unspoof.errors import LimitError, MediaError, UnspoofError
from unspoof.media.formats import video_container
from unspoof.media.images import Frame, upright
from unspoof.media.sources import Encoded, limit_bytes, open_encoded, read_head
from unspoof.parallel import default_threads

MAX_BYTES = 8_000_000_000
MAX_SECONDS = 600
MAX_PIXELS = 36_000_000  # 8K
MAX_FRAMES = MAX_SECONDS * 240
_MAX_PIXEL_ASPECT = 4
_FULL_HD = 1920 * 1088
_FRAMES_HELD = 40  # By the decoder, as references and in its threads, and by the checks.
# The signs of a display matrix's a, b, c and d, as an EXIF orientation.
_ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4, (0, 1, 1, 0): 5}
_ORIENTATIONS |= {(0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8}


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame, not yet converted to RGB. `time` is seconds from the first."""

    time: float
    decoded: av.VideoFrame
    pixel_aspect: float = 1.0

    def to_frame(self, side: int | None = None) -> Frame:
        """Upright RGB, shrunk by a whole factor while the shorter side stays at least `side`."""
        decoded = self.decoded
        width, height = max(round(decoded.width * self.pixel_aspect), 1), decoded.height
        factor = max(min(width, height) // side, 1) if side else 1
        small = VideoReformatter().reformat(
            decoded, width // factor, height // factor, interpolation="AREA"
        )
        image = upright(Image.fromarray(small.to_ndarray(format="rgb24")), self._orientation())
        return Frame(image, min(image.size) / min(width, height))

    def _orientation(self) -> int:
        matrix = self.decoded.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return 1
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
        nearest = (a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)
        a, b, c, d = ((value > 0) - (value < 0) for value in nearest)
        return _ORIENTATIONS.get((a, b, c, d), 1)


class Video:
    """Iterating gives every frame. Then `seconds` is the length. Setting `cancel` stops it."""

    def __init__(self, source: Encoded, cancel: Event | None = None) -> None:
        self._source, self._cancel = source, cancel or Event()
        self.seconds = 0.0

    def __iter__(self) -> Iterator[VideoFrame]:
        with self._opened() as (container, stream):
            step = 1 / float(stream.guessed_rate or 25)
            aspect = float(stream.sample_aspect_ratio or 1)
            if not 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT:
                raise MediaError(f"the video's pixels have a shape of {aspect:g} to 1")
            first, time, end = None, -step, 0.0
            for stamp, decoded, end in self._decode(container, stream, step):  # noqa: B007
                first = (stamp or 0.0) if first is None else first
                # A frame with no time, or one that goes back, follows the last.
                time = stamp - first if stamp is not None and stamp - first > time else time + step
                if time > MAX_SECONDS + 1:
                    raise LimitError(f"the video is past the limit of {MAX_SECONDS} seconds")
                yield VideoFrame(time, decoded, aspect)
            if first is None:
                raise MediaError("the video has no frames")
            # The last frame stays on screen for as long as anything plays.
            self.seconds = max(time + step, end - first)

    def decoding_bytes(self) -> int:
        """An upper bound on the memory that checking the video takes, from its header."""
        with self._opened() as (_, stream):
            pixel_format = stream.codec_context.format
            bits = pixel_format.padded_bits_per_pixel if pixel_format else 64
            shown = 8 * max(float(stream.sample_aspect_ratio or 1), 1)  # The best frame, in RGB.
            return round(_pixel_limit(stream) * (_FRAMES_HELD * bits / 8 + shown))

    @contextmanager
    def _opened(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        with open_encoded(self._source) as file:
            name = video_container(read_head(file))
            if name is None:
                raise MediaError("not a video in a supported container")
            limit_bytes(file, MAX_BYTES, "video")
            try:
                # Naming the container stops FFmpeg from guessing a playlist, and it may open
                # nothing else.
                with av.open(
                    file,
                    "r",
                    format=name,
                    container_options={"protocol_whitelist": "none"},
                    options={"max_pixels": str(MAX_PIXELS)},
                ) as container:
                    yield container, _video_stream(container)
            except (av.FFmpegError, OSError) as error:
                raise MediaError(f"the video is damaged or cut off ({error.strerror})") from error

    def _decode(
        self, container: av.container.InputContainer, stream: av.VideoStream, step: float
    ) -> Iterator[tuple[float | None, av.VideoFrame, float]]:
        """Each frame with its timestamp, and the latest time that any stream has reached."""
        # AVI has no presentation times, so frames take the decoding times in order.
        timed = container.format.name != "avi"
        stamps: list[float] = []
        end, packets = 0.0, 0
        for packet in container.demux():
            if self._cancel.is_set():
                raise UnspoofError("the check was cancelled")
            if packet.is_corrupt:
                raise MediaError("the video is damaged or cut off")
            tick = float(packet.time_base or 0)
            if (stamp := packet.pts if timed else packet.dts) is not None:
                end = max(end, (stamp + (packet.duration or 0)) * tick)
            if packet.stream is not stream:
                continue
            if (packets := packets + 1) > MAX_FRAMES:
                raise LimitError(f"the video is past the limit of {MAX_FRAMES} frames")
            if stamp is not None and not timed:
                heapq.heappush(stamps, stamp * tick)
            for frame in stream.decode(packet):
                if frame.is_corrupt:
                    raise MediaError("the video is damaged or cut off")
                yield frame.time if timed else heapq.heappop(stamps) if stamps else None, frame, end
        declared = (
            _declared_end(container) if timed else stream.frames * float(stream.time_base or 0)
        )
        if end < declared - max(2 * step, 0.25):
            raise MediaError(f"the video is cut off at {end:.1f} of {declared:.1f} seconds")


def _declared_end(container: av.container.InputContainer) -> float:
    """Matroska states when it ends, and MP4 how long it lasts, which is no later."""
    return (container.duration or 0) / av.time_base


def _pixel_limit(stream: av.VideoStream) -> int:
    """A browser's recording may grow as it goes, but not far past what its header states."""
    codec = stream.codec_context
    return max((codec.width + 64) * (codec.height + 64), _FULL_HD)


def _video_stream(container: av.container.InputContainer) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if len(streams) > 1:
        raise MediaError(f"the file has {len(streams)} video streams, and players differ: keep one")
    if not streams or streams[0].codec_context is None:
        raise MediaError("the file has no video in a supported codec")
    (stream,) = streams
    seconds = _declared_end(container) - max(container.start_time or 0, 0) / av.time_base
    if seconds > MAX_SECONDS:
        raise LimitError(f"the video lasts {seconds:.0f} seconds; the limit is {MAX_SECONDS}")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise LimitError(f"the video's frames are past the limit of {MAX_PIXELS // 10**6} MP")
    stream.codec_context.options = {"max_pixels": str(_pixel_limit(stream))}
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = default_threads() + 1
    return stream
