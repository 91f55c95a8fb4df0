"""Who passes a session: people steered through real clips, recordings, photos and splices.

python benchmarks/sessions.py CORPUS --split dev test
"""

import argparse
import csv
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, permutations
from pathlib import Path
from statistics import median

import numpy as np
from common import corpus_rows, row, share
from heads import photo
from msgspec import structs
from PIL import Image

from unspoof.inference.predictor import Predictor, open_model
from unspoof.inference.spec import Calibration
from unspoof.inference.temporal.head_moves import Shape, move_made
from unspoof.inference.temporal.session import Session
from unspoof.media.images import Frame, load_photo
from unspoof.media.video import Video

DELAY = 0.3
_GOALS = {"turn_left": (1, 0), "turn_right": (-1, 0), "look_up": (0, 1), "look_down": (0, -1)}
_BENDS = {"flat": np.inf, "bent": 2.5, "bent like a head": 1.3}  # Radii, in eye distances.
_DEGREES, _DEGREES_A_SECOND = 45, 50
# From the prompt in force and the time, to the picture that the camera then gives.
Camera = Callable[[str, float], Image.Image]


@dataclass
class Clip:
    name: str
    images: list[Image.Image]
    poses: np.ndarray  # The labelled yaw and pitch of each.
    fps: float | None  # None for a burst of photos.

    @property
    def rest(self) -> int:
        return int(np.argmin(np.hypot(*self.poses.T)))


class Remembering(Predictor):
    """Frames recur thousands of times, so each is looked at once."""

    def __init__(self, model: str, passive: bool = True) -> None:
        folder, spec = open_model(model)
        off = structs.replace(
            spec, calibration=Calibration(1e-6, 20), gates=None, face_head=None, glance=None
        )
        super().__init__(folder, spec if passive else off, threads=1)
        memory: dict[tuple[object, ...], object] = {}

        def once(work: Callable, key: Callable) -> Callable:
            def remembered(*given: object, **options: object) -> object:
                if (own := (work, *key(*given), *options.values())) not in memory:
                    memory[own] = work(*given, **options), given  # Which keeps each id in use.
                return memory[own][0]

            return remembered

        self.load = lambda image, bgr: Frame(image)
        self.locate = once(self.locate, lambda frame: [id(frame.image)])
        self.classify = once(self.classify, lambda framing, face, *_: [id(framing.image), face])
        self.landmarker.locate = once(self.landmarker.locate, lambda image, face: [id(image), face])


def read_clips(corpus: Path, splits: list[str]) -> Iterator[Clip]:
    with (corpus / "poses.csv").open() as file:
        lines = list(csv.DictReader(file))
    for video in (
        v for split in splits for v in corpus_rows(corpus, split, "head_turns", "videos")
    ):
        own = [line for line in lines if str(corpus / line["path"]) == video.path]
        known = np.array([[line[name] for name in ("time", "yaw", "pitch")] for line in own], float)
        times, images = zip(*((f.time, f.to_frame().image) for f in Video(video.path)), strict=True)
        poses = np.array([np.interp(times, known[:, 0], known[:, axis]) for axis in (1, 2)]).T
        yield Clip(f"phone clip, {video.split}", list(images), poses, len(times) / times[-1])
    for split in splits:
        faces = {s.path: s.extra for s in corpus_rows(corpus, split, table="faces")}
        bursts = defaultdict(list)
        for sample in corpus_rows(corpus, split, "webcam"):
            if sample.label == "live" and faces[sample.path]["yaw"]:
                bursts[sample.clip].append(sample.path)
        for name, paths in bursts.items():
            paths.sort()
            poses = np.array([[faces[p]["yaw"], faces[p]["pitch"]] for p in paths], float)
            if min(*poses.max(0), *-poses.min(0)) >= 20:
                yield Clip(name, [load_photo(path).image for path in paths], poses, None)


def willing(clip: Clip) -> Callable[[str, float], int]:
    """Turns at a steady rate until the prompt changes, through the frames nearest in pose."""
    pose, at, last = clip.poses[clip.rest].copy(), clip.rest, 0.0

    def frame(prompt: str, time: float) -> int:
        nonlocal pose, at, last
        way = clip.poses[clip.rest] + _DEGREES * np.array(_GOALS.get(prompt, (0, 0))) - pose
        pose = pose + way * min(_DEGREES_A_SECOND * (time - last) / (np.hypot(*way) + 1e-9), 1)
        # A frame that is near in time is the likelier to join up, and none shows twice running.
        apart = np.abs(np.arange(len(clip.images)) - at)
        cost = np.hypot(*(clip.poses - pose).T) + np.minimum(apart / 3, 6) + 99 * (apart == 0)
        at, last = int(cost.argmin()), time
        return at

    return frame


def run(
    predictor: Predictor, camera: Camera, fps: float, limit: float = 45
) -> tuple[Session, float]:
    """A session, and its length. The person sees each prompt after the delay."""
    session, prompts = Session(predictor), [(-DELAY, "look_ahead")]
    for time in (number / fps for number in count()):
        seen = next(prompt for given, prompt in reversed(prompts) if given + DELAY <= time)
        prompts.append((time, session.update(camera(seen, time), time).prompt))
        if session.result is not None or time > limit:
            return session, time
    raise AssertionError


def steered(clip: Clip) -> Camera:
    frame = willing(clip)
    return lambda prompt, time: clip.images[frame(prompt, time)]


def fates(sessions: list[Session]) -> dict[str, int]:
    results = (session.result for session in sessions)
    return dict(Counter("unfinished" if r is None else r.reason or r.verdict for r in results))


def people(predictor: Predictor, clips: list[Clip], tries: int) -> None:
    for fps in (5, 10, 30):
        runs = [[run(predictor, steered(clip), fps) for _ in range(tries)] for clip in clips]
        sessions = [session for own in runs for session, _ in own]
        seconds = median(time for own in runs for session, time in own if session.result)
        passed = share([bool(session.result) for session in sessions])
        row(f"willing, {fps} frames a second", passed, f"{seconds:.1f} s")
        for clip, own in zip(clips, runs, strict=True):
            row("", clip.name, fates([session for session, _ in own]))


def recordings(predictor: Predictor, clips: list[Clip], tries: int) -> None:
    videos = [clip for clip in clips if clip.fps]
    sessions = [run(predictor, looped(random.choice(videos)), 10)[0] for _ in range(tries)]
    row("recordings", share([bool(session.result) for session in sessions]), fates(sessions))


def looped(clip: Clip) -> Camera:
    start = random.randrange(len(clip.images))
    return lambda _, time: clip.images[(start + int(time * clip.fps)) % len(clip.images)]


def photos(predictor: Predictor, clips: list[Clip], tries: int) -> None:
    """The holder tips the photo as each prompt asks, slowly and up to 60 degrees."""
    for name, bend in _BENDS.items():
        prints = [printed(predictor, clip, bend) for clip in clips]
        sessions = [run(predictor, holder(own), 5, 20)[0] for own in prints for _ in range(tries)]
        row(f"photos, {name}", share([bool(s.result) for s in sessions]), fates(sessions))


def tips(predictor: Predictor, clips: list[Clip]) -> None:
    """The measure of a turn alone, since a tipped photo often fails a session on other grounds."""

    def shape(image: Image.Image) -> Shape | None:
        faces = predictor.finder.find(image)
        return Shape.of(predictor.landmarker.locate(image, faces[0])[0]) if faces else None

    for name, bend in _BENDS.items():
        turns = []
        for tipped in (printed(predictor, clip, bend) for clip in clips):
            rest, *shapes = (shape(tipped(yaw, 0)) for yaw in (0, -60, -45, -30, 30, 45, 60))
            turns += [move_made(s, rest) in ("turn_left", "turn_right") for s in shapes if s]
        row(f"photos, {name}: tips that count as a turn", share(turns))


def printed(predictor: Predictor, clip: Clip, bend: float) -> Callable[[int, int], Image.Image]:
    image = clip.images[clip.rest]
    points, _ = predictor.landmarker.locate(image, predictor.finder.find(image)[0])
    eyes = np.linalg.norm(points[1] - points[0])
    return cache(partial(photo, image, points[2], radius=bend * eyes, distance=8 * eyes))


def holder(tipped: Callable[[int, int], Image.Image]) -> Camera:
    pose, shake = np.zeros(2, int), count()

    def camera(prompt: str, _: float) -> Image.Image:
        pose[:] += np.clip(55 * np.array(_GOALS.get(prompt, (0, 0))) - pose, -11, 11)
        return tipped(*(pose + 4 * (next(shake) % 2) * np.sign(pose + 0.5).astype(int)).tolist())

    return camera


def splices(predictor: Predictor, clips: list[Clip]) -> None:
    """Another person's clip, or their face alone, stands in at some of the mover's frames."""
    whens = {
        "whenever the mover looks ahead": lambda turn, time: turn < 10,
        "for a second": lambda turn, time: 2 < time < 3,
        "for single frames": lambda turn, time: round(time * 10) % 7 == 0,
    }
    for (when, is_cut_in), pasted in ((w, p) for p in (False, True) for w in whens.items()):
        wrong, sessions = [], []
        for mover, other in permutations(clips, 2):
            theirs = [with_face(predictor, mover, other, n, pasted) for n in range(3)]
            sessions.append(session := run(predictor, spliced(mover, theirs, is_cut_in), 10, 25)[0])
            wrong.append(bool(session.result) and is_one_of(session.result.best_frame, theirs))
        what = "a face pasted in" if pasted else "a clip cut in"
        row(f"{what} {when}: their reference", share(wrong), fates(sessions))


def spliced(
    mover: Clip, theirs: list[Image.Image], is_cut_in: Callable[[float, float], bool]
) -> Camera:
    frame = willing(mover)

    def camera(prompt: str, time: float) -> Image.Image:
        turn = np.hypot(*mover.poses[at := frame(prompt, time)] - mover.poses[mover.rest])
        return theirs[round(time * 10) % 3] if is_cut_in(turn, time) else mover.images[at]

    return camera


def with_face(predictor: Predictor, mover: Clip, other: Clip, n: int, pasted: bool) -> Image.Image:
    """One of the other's frontal frames, with their face where the mover's is."""
    own = mover.images[mover.rest]
    theirs = other.images[np.argsort(np.hypot(*other.poses.T))[3 * n]]
    here, there = (predictor.finder.find(image)[0] for image in (own, theirs))
    zoom = there.h / here.h
    shift = np.subtract(there.centre, zoom * np.array(here.centre))
    moved = theirs.transform(
        own.size,
        Image.Transform.AFFINE,
        (zoom, 0, shift[0], 0, zoom, shift[1]),
        Image.Resampling.BILINEAR,
        fillcolor="grey",
    )
    if not pasted:
        return moved
    rows, columns = np.indices(own.size[::-1])
    away = np.hypot((columns - here.centre[0]) / here.w, (rows - here.centre[1]) / here.h)
    return Image.composite(
        moved, own, Image.fromarray(((0.6 - away) * 1700).clip(0, 255).astype("B"))
    )


def is_one_of(image: Image.Image, images: list[Image.Image]) -> bool:
    pixels = np.asarray(image, float)
    return any(np.quantile(np.abs(pixels - np.asarray(each)), 0.99) < 12 for each in images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--split", nargs="+", default=["dev", "test"])
    parser.add_argument("--tries", type=int, default=10, help="For each clip and frame rate.")
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    clips, predictor = list(read_clips(args.corpus, args.split)), Remembering(args.model)
    parts = {
        "people": lambda: people(predictor, clips, args.tries),
        "recordings": lambda: recordings(predictor, clips, 100 * args.tries),
        "photos": lambda: photos(Remembering(args.model, passive=False), clips, args.tries),
        "tips": lambda: tips(predictor, clips),
        "splices": lambda: splices(predictor, clips),
    }
    for name in args.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
