"""Turning a manifest's videos into photos."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from unspoof.data.manifest import Sample
from unspoof.data.readers.common import Tally
from unspoof.errors import MediaError, require
from unspoof.files import atomic
from unspoof.parallel import ordered_map, usable_cores
from unspoof.progress import logged


def extract_frames(
    videos: Sequence[Sample], folder: Path, rate: float, skipped: Tally
) -> Iterator[Sample]:
    """Save `rate` frames a second of each video under `folder`. Finished videos are not redone."""
    require("video", "Extracting frames")
    from unspoof.media.sampling import at_rate
    from unspoof.media.video import Video

    def extract(video: Sample) -> list[Sample] | MediaError:
        # Names repeat across folders, and a changed video must not reuse old frames.
        status = os.stat(video.path)
        identity = ascii((video.path, status.st_size, status.st_mtime_ns, rate))
        clip = f"{Path(video.path).stem}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"
        try:
            if not (folder / clip).is_dir():
                with atomic(folder / clip) as scratch:
                    scratch.mkdir()
                    for number, frame in enumerate(at_rate(Video(video.path), rate)):
                        image = frame.to_frame().image
                        image.save(scratch / f"{number:05}.jpg", quality=95, subsampling=0)
        except MediaError as error:
            return error
        frames = sorted((folder / clip).glob("*.jpg"))
        return [replace(video, path=str(frame), clip=video.clip or clip) for frame in frames]

    outcomes = logged(ordered_map(extract, videos, usable_cores()), len(videos), "extracting")
    for video, outcome in zip(videos, outcomes, strict=True):
        if isinstance(outcome, MediaError):
            skipped.add("unreadable video", f"{video.path}: {outcome}")
        else:
            yield from outcome
