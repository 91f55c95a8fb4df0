"""A user's labelled photos, as the model sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unspoof.calibration.drawn import Limit, draw_attacks
from unspoof.data.manifest import Sample, sample_planes
from unspoof.data.splits import evenly_spaced
from unspoof.errors import MediaError, UnspoofError, require
from unspoof.inference.predictor import Faces, Predictor
from unspoof.inference.results import Result
from unspoof.inference.spec import Gates, ModelSpec
from unspoof.inference.verdicts import Prediction, judge_faces, labelled_face
from unspoof.media.images import Frame
from unspoof.media.sources import is_video
from unspoof.progress import logged

MAX_FILES = 2000
_MAX_FRAMES = 30  # From each video.
_MAX_WORKERS = 4  # Each may hold a video's frames.


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo, a video's frame, or an attack drawn from the live photo `origin`."""

    sample: Sample
    faces: list[Prediction]
    frame: int | None = None  # Its place among a video's sampled frames.
    origin: "Photo | None" = None
    dark: bool = False  # Too dark to find a face in.

    @property
    def live(self) -> bool:
        return self.sample.label == "live" and self.origin is None

    @property
    def clip(self) -> str:
        return self.sample.clip or ("" if self.frame is None else self.sample.path)

    @property
    def subject(self) -> Prediction | None:
        return labelled_face(self.faces, self.live)

    def under(self, gates: Gates | None) -> "Photo":
        faces = [
            replace(face, problem=face.quality.problem(gates)) if face.quality and gates else face
            for face in self.faces
        ]
        return replace(self, faces=faces)

    def judged(self, spec: ModelSpec, faces: Faces = "all") -> Result:
        """`largest` is taken to be the face that the label is about, and not an attack's holder."""
        if self.dark:
            return Result("undecided", None, "too_dark")
        alone = faces == "largest" and self.subject
        return judge_faces([alone] if alone else self.faces, spec)

    def passes_by_score(self, spec: ModelSpec) -> bool:
        """Whatever the gates and other faces say. An attacker could suit those."""
        face = self.subject
        return bool(face and spec.calibration.probability(face.logit) >= spec.thresholds.live)


def usable_rows(samples: list[Sample], notes: list[str]) -> list[Sample]:
    rows = [sample for sample in samples if sample.label and sample.split not in ("dev", "test")]
    if len(rows) < len(samples):
        notes.append(f"Left out {len(samples) - len(rows)} rows that are unlabelled, dev or test.")
    if len(rows) > MAX_FILES:
        raise UnspoofError(f"adapt takes {MAX_FILES} files at most: `unspoof train` takes more")
    return rows


def read_photos(predictor: Predictor, samples: Sequence[Sample], notes: list[str]) -> list[Photo]:
    def read(own: Predictor, sample: Sample) -> list[Photo]:
        try:
            planes = own.load_planes(**sample_planes(sample, own.spec.crop.planes))
            photos = []
            for number, frame in _frames(own, sample).items():
                faces = [replace(f, crop=None) for f in own.predict(frame, None, planes)]
                dark = not faces and own.judge(frame, faces).reason == "too_dark"
                photos.append(Photo(sample, faces, number, dark=dark))
            return photos
        except MediaError as error:
            notes.append(f"Skipped {sample.path}: {error}.")
            return []

    each = logged(predictor.map(read, samples, _MAX_WORKERS), len(samples), "reading the photos")
    return [photo for own in each for photo in own]


def drawn_attacks(
    predictor: Predictor, photos: Sequence[Photo], count: int, limit: Limit | None = None
) -> list[Photo]:
    """So many attacks, drawn from the live photos."""
    if predictor.spec.crop.planes or predictor.spec.crop.precropped:
        return []  # Nothing here can draw depth, or fit a screen's edge into a tight crop.
    victims = evenly_spaced([photo for photo in photos if photo.live and photo.subject], count // 3)
    samples = {photo.sample.path: photo.sample for photo in victims}

    seeds = np.array_split(np.arange(count), max(len(victims), 1))

    def draw(own: Predictor, sample: Sample) -> list[Photo]:
        frames = _frames(own, sample)
        return [
            Photo(sample, [face], victim.frame, victim)
            for victim, own_seeds in zip(victims, seeds, strict=False)
            if victim.sample.path == sample.path and victim.subject
            for face in draw_attacks(
                own, frames[victim.frame], victim.subject, own_seeds.tolist(), limit
            )
        ]

    each = logged(
        predictor.map(draw, samples.values(), _MAX_WORKERS), len(samples), "drawing attacks"
    )
    return [photo for own in each for photo in own]


def _frames(predictor: Predictor, sample: Sample) -> dict[int | None, Frame]:
    """A photo, or numbered frames from across a video."""
    if not is_video(sample.path):
        return {None: predictor.load(sample.path)}
    require("video", "Reading video")
    from unspoof.media.sampling import spread

    return dict(enumerate(spread(sample.path, predictor.spec.crop.working_side, _MAX_FRAMES)))
