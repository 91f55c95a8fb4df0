"""What the classifier said during a session, and the frames kept from it."""

from itertools import groupby
from statistics import median, mode

import msgspec
import numpy as np
from PIL import Image

from unspoof.geometry import Box, Pose
from unspoof.inference.alignment import FaceCrop
from unspoof.inference.results import AttackType, Face, Judgement, Landmarks, Result, Verdict
from unspoof.inference.temporal.challenge import chance
from unspoof.media.images import load_photo

AUDIT_FRAMES = 4
_MAX_KEPT = AUDIT_FRAMES + 2
_MAX_DOUBTFUL_SHARE = 0.25
_MAX_ATTACKS_IN_A_ROW = 3


class Score(msgspec.Struct, frozen=True, array_like=True):
    verdict: Verdict
    score: float
    attack_type: AttackType | None


class Kept(msgspec.Struct, frozen=True):
    """A frontal frame. Frames of one `take` surely show one face."""

    take: int
    jpeg: bytes
    judged: Score
    box: Box
    landmarks: Landmarks
    pose: Pose

    def image(self) -> Image.Image:
        return load_photo(self.jpeg, None).image

    def as_reference(self, score: float | None) -> Result:
        image = self.image()
        crop = FaceCrop.of(image, self.box, np.array(self.landmarks))
        geometry = {"box": self.box, "landmarks": self.landmarks, "pose": self.pose}
        face = Face("live", self.judged.score, crop=crop, **geometry)  # type: ignore[arg-type]
        return Result("live", score, faces=(face,), best_frame=image)


class Evidence(msgspec.Struct):
    scores: list[Score] = []
    kept: list[Kept] = []
    take: int = 0
    proven: set[int] = set()  # The takes in which the person did as asked.
    frontal: set[int] = set()  # The takes that had a frontal frame, whatever its verdict.
    reference: int | None = None  # An index of `kept`.

    @property
    def is_joined(self) -> bool:
        """Whether a frontal frame surely shows the face that moved."""
        return bool(self.proven & self.frontal)

    def keep(self, frame: Kept) -> None:
        """Past the limit one goes by chance, and first one that cannot be the reference."""
        self.kept.append(frame)
        self.frontal.add(frame.take)
        if len(self.kept) > _MAX_KEPT:
            earlier, useful = self.kept[:-1], self._live_in(self.proven)
            spare = [index for index in range(len(earlier)) if index not in useful]
            del self.kept[chance.choice(spare or useful)]

    def draw_reference(self) -> None:
        candidates = self._live_in(self.proven)
        self.reference = chance.choice(candidates) if candidates else None

    def audit_frames(self) -> list[Image.Image]:
        rest = [frame for index, frame in enumerate(self.kept) if index != self.reference]
        return [frame.image() for frame in rest[-AUDIT_FRAMES:]]

    def result(self, failure: str | None) -> Result:
        """Live needs the challenge, the classifier, and a live frame of the face that moved."""
        passive = passive_verdict(self.scores)
        if passive.verdict == "attack":
            return Result("attack", passive.score, attack_type=passive.attack_type)
        if failure or not passive:
            # The classifier's high score must not stand beside a failure, as if it vouched for it.
            return Result("undecided", None if failure else passive.score, failure or "uncertain")
        if self.reference is None:
            return Result("undecided", None, "face_changed")
        return self.kept[self.reference].as_reference(passive.score)

    def _live_in(self, takes: set[int]) -> list[int]:
        kept = enumerate(self.kept)
        return [n for n, frame in kept if frame.take in takes and frame.judged.verdict == "live"]


def passive_verdict(frames: list[Score]) -> Judgement:
    """Three quarters must be live, with no run of attacks. A turned head may score lower."""
    attacks = [frame for frame in frames if frame.verdict == "attack"]
    runs = groupby(frames, lambda frame: frame.verdict == "attack")
    longest = max((len(list(run)) for is_attack, run in runs if is_attack), default=0)
    allowed = _MAX_DOUBTFUL_SHARE * len(frames)
    if len(attacks) > max(allowed, 1) or longest > _MAX_ATTACKS_IN_A_ROW:
        kind = mode(frame.attack_type for frame in attacks)
        return Judgement("attack", median(frame.score for frame in attacks), attack_type=kind)
    doubtful = [frame for frame in frames if frame.verdict != "live"]
    if not frames or len(doubtful) > allowed:
        return Judgement("undecided", median(f.score for f in doubtful) if doubtful else None)
    return Judgement("live", median(frame.score for frame in frames))
