"""Guiding a person through varied live photos and attacks, for `adapt`."""

import secrets
import time as clock
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image

from unspoof.capture.modes import Status
from unspoof.errors import MediaError
from unspoof.files import atomic
from unspoof.inference.predictor import Predictor
from unspoof.inference.targets import EVEN_ODDS
from unspoof.inference.temporal.tracking import Tracker, is_alike
from unspoof.inference.verdicts import Prediction, labelled_face

Label = Literal["live", "attack"]


class Stage(NamedTuple):
    folder: str
    request: str
    lead_seconds: float = 2.0  # To get ready in.

    @property
    def live(self) -> bool:
        return self.folder == "live"


STAGES = (
    Stage("live", "Look at the camera, from where people will stand.", 1),
    Stage("live", "Turn your head slowly from side to side."),
    Stage("live", "Come a little closer, and nod slowly."),
    Stage("live", "Step back, and move a little to each side."),
    Stage("live", "Change the light, or put glasses on or off.", 5),
    Stage("attack/screen", "Hold up a phone that shows a photo of you.", 10),
    Stage("attack/screen", "Bring the phone closer, and tilt it slowly."),
    Stage("attack/screen", "Show another photo, at another brightness.", 5),
    Stage("attack/print", "Hold up a printed face, if you have one.", 8),
    Stage("attack/print", "Bring the print closer, and bend it a little."),
)
_PHOTOS_A_STAGE, _STAGE_SECONDS, _GAP_SECONDS = 4, 6.0, 0.5
# Cosines between embeddings.
_REPEAT, _SAME_PERSON = 0.995, 0.85
_EARLIER_PHOTOS = 24


class Collecting:
    """Keeps frames whatever their verdict, since those that the model gets wrong matter most."""

    def __init__(self, predictor: Predictor, folder: Path, only: Label | None) -> None:
        self._predictor, self._folder = predictor.varied("all"), folder
        self._stages = [stage for stage in STAGES if stage.folder.startswith(only or "")]
        self._run = f"{clock.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        self._tracker, self._live_tracks = Tracker(), set[int]()
        self._kept: dict[bool, list[Prediction]] = {True: self._earlier_live(), False: []}
        self._began: float | None = None
        self._taken: list[float] = []  # The times of this stage's photos.
        self.counts: Counter[str] = Counter()
        folder.mkdir(parents=True, exist_ok=True)

    def update(self, image: Image.Image, time: float) -> Status:
        stage, self._began = self._stages[0], time if self._began is None else self._began
        faces = self._predictor.predict(self._predictor.load(image))
        tracks = dict(zip(map(id, faces), self._tracker.update(faces, time), strict=True))
        face, shooting = labelled_face(faces, stage.live), time - self._began - stage.lead_seconds
        person = face is not None and self._is_person(face, tracks[id(face)], stage)
        if shooting < 0:
            return Status(f"Get ready: {stage.request}")
        problem = "That is still you." if person and not stage.live else None
        problem = "No face is in view." if face is None else problem
        due = not self._taken or time - self._taken[-1] >= _GAP_SECONDS
        if face and due and not problem and not self._is_like(face, stage.live, _REPEAT):
            self._save(image, stage, face)
            self._taken.append(time)
        caption = f"{stage.request} {problem or f'({len(self._taken)} of {_PHOTOS_A_STAGE})'}"
        if len(self._taken) == _PHOTOS_A_STAGE or shooting >= _STAGE_SECONDS:
            self._stages, self._began, self._taken = self._stages[1:], None, []
        return Status(caption, done=not self._stages)

    def _is_person(self, face: Prediction, track: int, stage: Stage) -> bool:
        """Like the live photos, or followed from such a frame and still scored as live."""
        if stage.live or self._is_like(face, True, _SAME_PERSON):
            self._live_tracks.add(track)
            return True
        score = self._predictor.spec.calibration.probability(face.logit)
        return track in self._live_tracks and score >= EVEN_ODDS

    def _is_like(self, face: Prediction, live: bool, cosine: float) -> bool:
        return any(is_alike(face.embedding, kept.embedding, cosine) for kept in self._kept[live])

    def _save(self, image: Image.Image, stage: Stage, face: Prediction) -> None:
        name = f"{self._run}-{self.counts.total() + 1:02}.jpg"
        with atomic(self._folder / stage.folder / name) as scratch:
            image.save(scratch, "JPEG", quality=95)
        self._kept[stage.live].append(face)
        self.counts["live" if stage.live else "attack"] += 1

    def _earlier_live(self) -> list[Prediction]:
        faces = []
        for path in sorted(self._folder.glob("live/*.jpg"))[-_EARLIER_PHOTOS:]:
            with suppress(MediaError):
                faces += self._predictor.predict(self._predictor.load(path))[:1]
        return faces
