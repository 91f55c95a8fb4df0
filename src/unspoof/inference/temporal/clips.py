"""One verdict for a video, from the verdicts of its sampled frames."""

from dataclasses import replace
from threading import Event

from unspoof.inference.predictor import Predictor
from unspoof.inference.results import Result
from unspoof.inference.temporal.motion import Snapshot
from unspoof.inference.temporal.policies import SAMPLES_A_SECOND, clip_verdict, is_frozen
from unspoof.inference.verdicts import Prediction
from unspoof.media.images import Frame
from unspoof.media.sampling import at_rate, covering
from unspoof.media.sources import Encoded
from unspoof.media.video import Video, VideoFrame

_MAX_WORKERS = 4  # Each holds frames at full size.


def predict_evenly(source: Encoded, predictor: Predictor, limit: int) -> list[list[Prediction]]:
    """The faces of at most `limit` frames, from across the whole video."""
    predictor.load_planes()
    frames: list[list[Prediction]] = []
    stride = 1
    for number, sampled in enumerate(at_rate(Video(source), SAMPLES_A_SECOND)):
        if number % stride == 0:
            frames.append(predictor.predict(sampled.to_frame(predictor.spec.crop.working_side)))
        if len(frames) > limit:
            frames, stride = frames[::2], 2 * stride
    return frames


def check_clip(
    source: Encoded, predictor: Predictor, cancel: Event | None = None
) -> tuple[Result, Frame]:
    """The verdict, and the frame that its faces describe."""
    side = predictor.spec.crop.working_side

    def judge(own: Predictor, sampled: VideoFrame) -> tuple[VideoFrame, Result, Snapshot]:
        frame = sampled.to_frame(side)
        result = replace(own.judge(frame, own.predict(frame)), time=round(sampled.time, 3))
        return sampled, result, Snapshot.of(frame, result.faces[0].box if result.faces else None)

    video, frames, previous = Video(source, cancel), [], None
    changes: list[float] = []
    kept: dict[str, tuple[Result, VideoFrame]] = {}
    samples = covering(video, SAMPLES_A_SECOND)
    for sampled, frame, snapshot in predictor.map(judge, samples, _MAX_WORKERS):
        frames.append(replace(frame, faces=tuple(replace(f, heat_map=None) for f in frame.faces)))
        if frame:
            changes += [snapshot.change_from(previous)] if previous else []
            previous = snapshot
        # Only the clearest frame of each verdict stays in memory.
        if frame.verdict not in kept or _clarity(frame) > _clarity(kept[frame.verdict][0]):
            kept[frame.verdict] = frame, sampled
    threshold = predictor.spec.thresholds.live
    result = clip_verdict(frames, video.seconds, threshold, is_frozen(changes))
    shown, sampled = kept.get(result.verdict) or next(iter(kept.values()))
    # An undecided clip must not hand back a live face as if it vouched for it.
    faces = shown.faces if shown.verdict == result.verdict else ()
    best_frame = sampled.to_frame().image if result else None
    result = replace(result, faces=faces, time=shown.time, best_frame=best_frame)
    return result, sampled.to_frame(side)


def _clarity(frame: Result) -> float:
    return -1 if frame.score is None else frame.score if frame else 1 - frame.score
