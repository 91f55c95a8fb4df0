"""A liveness session: one face, followed through a challenge while the classifier watches."""

import math
import time as clock
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import msgspec
import numpy as np
from PIL import Image

from unspoof.errors import UnspoofError
from unspoof.geometry import Box
from unspoof.inference.framing import Framing
from unspoof.inference.landmarks import Marks
from unspoof.inference.predictor import Predictor
from unspoof.inference.results import HINTS, Result
from unspoof.inference.temporal.challenge import Challenge, Prompt, chance, draw_moves
from unspoof.inference.temporal.continuity import Sighting
from unspoof.inference.temporal.evidence import Evidence, Kept, Score
from unspoof.inference.temporal.head_moves import Shape
from unspoof.inference.temporal.motion import Snapshot
from unspoof.inference.temporal.policies import MIN_CHANGE
from unspoof.inference.temporal.tracking import is_alike
from unspoof.inference.verdicts import Prediction, judge_face
from unspoof.media.images import Frame, Photo, load_photo, plain_jpeg
from unspoof.media.sources import rereadable

DEFAULT_PROMPTS, MAX_PROMPTS = 4, 8
MAX_SECONDS = 120.0
_MAX_GAP, _MAX_RESTARTS = 1.5, 2  # A face that is gone for longer starts the challenge again.
_MAX_FROZEN_SECONDS = 2.0
_MAX_EXTRA_MOVES = 3  # Asked of a person whose moves were too quick for the frames to follow.
_JUDGING_SECONDS = 0.2, 0.7  # Between the frames that the classifier sees by chance.
# A face this many logits past the threshold needs only a glance for so long, while it is followed.
_PLAIN_MARGIN, _FAMILIAR_SECONDS = 1.0, 2.0
_MAX_YAW, _MAX_PITCH = 16, 24  # Of a frontal face. A laptop's camera looks up at it.
_MIN_LIKENESS = 0.44  # Lower than a stream's, as the head turns between judged frames.
# The seconds and the judged frames of the steady look, before a challenge and in place of one.
_FIRST_LOOK, _PASSIVE_LOOK = (0.6, 2), (2.0, 5)


@dataclass(frozen=True)
class Step:
    """What to show the person now. It tells nothing of the verdict."""

    prompt: Prompt | None
    reason: str | None
    progress: float

    @property
    def hint(self) -> str | None:
        return HINTS.get(self.reason or "")

    @property
    def done(self) -> bool:
        return self.prompt is None


class _Attempt(msgspec.Struct):
    """What is forgotten when the face is lost."""

    seen: Sighting | None = None
    turns: int = 0
    look: list[Shape] = []  # The steady look so far.
    look_seconds: float = 0.0
    look_judged: int = 0
    challenge: Challenge | None = None
    judge_at: float = -math.inf
    familiar_until: float = -math.inf
    problem: str | None = None  # The gate that the last judged frame failed.
    embedding: bytes = b""  # Of the last frame that passed the gates.


class _State(msgspec.Struct):
    prompts: int
    attempt: _Attempt = msgspec.field(default_factory=_Attempt)
    evidence: Evidence = msgspec.field(default_factory=Evidence)
    started: float | None = None
    time: float = -math.inf
    restarts: int = 0
    anchor: bytes = b""  # The embedding of the face that the challenge was set for.
    anchor_area: float = 0.0
    snapshot: bytes = b""  # Of the last frame that differed from the one before.
    frozen_seconds: float = 0.0
    done: bool = False
    failure: str | None = None


class Session:
    """One person's attempt. Give it a camera's frames in order, from one thread at a time."""

    def __init__(self, predictor: Predictor, prompts: int = DEFAULT_PROMPTS) -> None:
        if type(prompts) is not int or not 0 <= prompts <= MAX_PROMPTS:
            raise UnspoofError(f"prompts is a whole number from 0 to {MAX_PROMPTS}")
        self._predictor, self._state = predictor, _State(prompts)

    def to_bytes(self) -> bytes:
        """The whole state, for another process. It holds faces, and the prompts to come."""
        return msgspec.msgpack.encode(self._state)

    @classmethod
    def from_bytes(cls, predictor: Predictor, data: bytes) -> Self:
        session = cls(predictor)
        try:
            session._state = msgspec.msgpack.decode(data, type=_State)
        except msgspec.DecodeError as error:
            raise UnspoofError(f"this is not a stored session ({error})") from None
        return session

    @property
    def result(self) -> Result | None:
        """None until the session is done."""
        return self._result if self._state.done else None

    @property
    def audit_frames(self) -> list[Image.Image]:
        """Up to four frontal frames besides the reference, whatever the verdict."""
        return self._state.evidence.audit_frames()

    @cached_property
    def _result(self) -> Result:
        return replace(self._state.evidence.result(self._state.failure), model=self._predictor.name)

    def update(
        self,
        frame: Photo,
        time: float | None = None,
        *,
        bgr: bool = False,
        depth: Photo | None = None,
        ir: Photo | None = None,
    ) -> Step:
        """Take the next frame, unmirrored. `time` is in seconds, and defaults to now."""
        state, now = self._state, clock.monotonic() if time is None else float(time)
        if not math.isfinite(now):
            raise UnspoofError(f"time is a number of seconds, not {time}")
        reason = None
        if not state.done:
            loaded = self._predictor.load(frame := rereadable(frame), bgr=bgr)
            planes = self._predictor.load_planes(depth, ir)
            state.time = now = max(now, state.time)
            state.started = now if state.started is None else state.started
            if now - state.started > MAX_SECONDS:
                self._end("too_slow")
            else:
                reason = self._watch(loaded, planes, partial(load_photo, frame, None, bgr=bgr))
        if state.done:
            return Step(None, None, 1.0)
        if challenge := state.attempt.challenge:
            return Step(challenge.prompt, reason, challenge.progress)
        return Step("look_ahead", reason, self._look_share() / (2 * state.prompts or 1))

    def _watch(
        self, frame: Frame, planes: Sequence[Image.Image], full_size: Callable[[], Frame]
    ) -> str | None:
        """Move the session on by one frame, and give the reason for any hint."""
        state, predictor = self._state, self._predictor
        if state.attempt.seen and state.time - state.attempt.seen.time > _MAX_GAP:
            self._restart()
        if state.done or not (found := self._find(frame)):
            return predictor.judge(frame, []).reason
        attempt, (framing, face, others) = state.attempt, found
        points, pose = marks = predictor.landmarker.locate(framing.image, face)
        if (shape := Shape.of(points)) is None:
            return "no_face"
        patch = Sighting.patch_of(framing.image, points)
        seen, last = Sighting(state.time, framing.to_given(face), pose, patch, others), attempt.seen
        seconds, challenge = seen.time - last.time if last else 0.0, attempt.challenge
        carries_on = last is not None and seen.carries_on(last)
        deciding = challenge and (challenge.is_decisive(shape) or challenge.is_due(shape, seconds))
        prediction = None
        if deciding or not carries_on or attempt.problem or state.time >= attempt.judge_at:
            prediction = self._classify(framing, face, planes, marks, carries_on)
            if not prediction.is_face:
                return "no_face"
            attempt.problem = self._problem(prediction)
            attempt.judge_at = state.time + chance.uniform(*_JUDGING_SECONDS)
        attempt.seen, attempt.turns = seen, framing.turns
        state.evidence.take += not carries_on
        if attempt.problem:  # Nothing counts for the person or against them until it is mended.
            return attempt.problem
        frontal = abs(pose.yaw) <= _MAX_YAW and abs(pose.pitch) <= _MAX_PITCH
        changed = self._note_change(Snapshot.of(frame, seen.box), seconds)
        if failure := self._failure(seen, last, prediction, frontal):
            self._end(failure)
            return None
        if prediction:
            ahead = frontal and (not challenge or shape.is_near(challenge.rest))
            self._record(prediction, ahead, lambda: frame if frame.scale == 1 else full_size())
        if challenge:
            return self._challenge(challenge, shape, seconds)
        counts = prediction is not None and (changed or state.prompts > 0)
        return self._look(shape if frontal else None, seconds, counts, carries_on)

    def _classify(
        self, framing: Framing, face: Box, planes: Sequence[Image.Image], marks: Marks, same: bool
    ) -> Prediction:
        attempt, now = self._state.attempt, self._state.time
        familiar = same and self._state.prompts > 0 and now < attempt.familiar_until
        prediction = self._predictor.classify(framing, face, planes, marks, familiar=familiar)
        margin = prediction.logit - self._predictor.spec.live_logit
        if not (familiar and margin >= 0):
            attempt.familiar_until = now + _FAMILIAR_SECONDS * (margin >= _PLAIN_MARGIN)
        return prediction

    def _problem(self, prediction: Prediction) -> str | None:
        spec = self._predictor.spec
        # Whatever it scores, or only the dim frames that look live would be counted.
        if spec.gates and prediction.quality and prediction.quality.is_dim:
            return "too_dark"
        reason = judge_face(prediction, spec).reason
        return None if reason == "uncertain" else reason

    def _failure(
        self, seen: Sighting, last: Sighting | None, prediction: Prediction | None, frontal: bool
    ) -> str | None:
        is_cut = self._state.attempt.challenge and last and seen.is_cut_from(last)
        if is_cut or (prediction and not self._is_same_face(prediction.embedding, frontal)):
            return "face_changed"
        return "frozen" if self._state.frozen_seconds >= _MAX_FROZEN_SECONDS else None

    def _find(self, frame: Frame) -> tuple[Framing, Box, list[Box]] | None:
        """The face to follow in the framing's pixels, and the others in the frame's."""
        state, attempt = self._state, self._state.attempt
        framing, faces = self._predictor.locate(
            frame, turns=attempt.turns if attempt.seen else None
        )
        boxes = [framing.to_given(face) for face in faces]
        index = attempt.seen.successor(boxes) if attempt.seen else None
        if boxes and attempt.seen and boxes[0].area > 2 * attempt.seen.box.area and index != 0:
            # The face so far was behind the person, who has only now come before the camera.
            if not state.evidence.proven:
                self._restart()
                index = None if state.done else 0
        elif boxes and not attempt.seen and boxes[0].area > state.anchor_area / 3:
            index = 0
        if index is None:
            return None
        return framing, faces[index], boxes[:index] + boxes[index + 1 :]

    def _is_same_face(self, embedding: np.typing.NDArray[np.float32], frontal: bool) -> bool:
        earlier = self._state.attempt.embedding, self._state.anchor * frontal
        return all(
            is_alike(np.frombuffer(e, np.float32), embedding, _MIN_LIKENESS) for e in earlier if e
        )

    def _note_change(self, snapshot: Snapshot, seconds: float) -> bool:
        state = self._state
        if state.snapshot and snapshot.change_from(Snapshot.stored(state.snapshot)) < MIN_CHANGE:
            state.frozen_seconds += seconds
            return False
        state.snapshot, state.frozen_seconds = snapshot.to_bytes(), 0
        return True

    def _record(self, seen: Prediction, frontal: bool, full_size: Callable[[], Frame]) -> None:
        self._state.attempt.embedding = seen.embedding.tobytes()
        face = judge_face(seen, self._predictor.spec)
        assert face.score is not None and face.landmarks and face.pose
        evidence = self._state.evidence
        evidence.scores.append(score := Score(face.verdict, face.score, face.attack_type))
        if frontal:
            jpeg = plain_jpeg(full_size().image, 92)
            where = face.box, face.landmarks, face.pose
            evidence.keep(Kept(evidence.take, jpeg, score, *where))

    def _look(
        self, shape: Shape | None, seconds: float, judged: bool, carries_on: bool
    ) -> str | None:
        """Wait for a steady look at the camera, which is then the pose that moves start from."""
        state, attempt = self._state, self._state.attempt
        steady = shape and attempt.look and shape.is_near(attempt.look[0])
        if not (steady and (carries_on or state.prompts)):
            attempt.look, attempt.look_seconds, attempt.look_judged, seconds = [], 0, 0, 0
        if shape is None:
            return "not_frontal"
        attempt.look = [*attempt.look[-8:], shape]
        attempt.look_seconds += seconds
        attempt.look_judged += judged
        if self._look_share() < 1 or not judged:
            return None
        if state.prompts:
            rest = Shape(*np.median(attempt.look, 0).tolist())
            attempt.challenge = Challenge(draw_moves(state.prompts), rest)
            state.anchor = attempt.embedding
        else:
            state.evidence.proven.add(state.evidence.take)
            self._end(None)
        return None

    def _look_share(self) -> float:
        seconds, judged = _FIRST_LOOK if self._state.prompts else _PASSIVE_LOOK
        attempt = self._state.attempt
        return min(attempt.look_seconds / seconds + 1e-9, attempt.look_judged / judged, 1)

    def _challenge(self, challenge: Challenge, shape: Shape, seconds: float) -> str | None:
        state, made = self._state, challenge.made
        challenge.observe(shape, seconds)
        if challenge.made > made and state.attempt.seen:
            state.evidence.proven.add(state.evidence.take)
            state.anchor_area = state.anchor_area or state.attempt.seen.box.area
        extra = len(challenge.moves) - state.prompts
        if challenge.failure or (challenge.made >= state.prompts and state.evidence.is_joined):
            self._end(challenge.failure)
        elif challenge.passed and extra < _MAX_EXTRA_MOVES:
            challenge.moves += draw_moves(1)
        elif challenge.passed:
            self._end("face_changed")
        if challenge.is_slow:
            return "move_further" if challenge.asked else "not_frontal"
        return "move_slowly" if challenge.made >= state.prompts else None

    def _restart(self) -> None:
        """Whoever is there after a gap must make every move, and be whoever made any before it."""
        state = self._state
        state.restarts += state.attempt.challenge is not None
        if state.restarts > _MAX_RESTARTS:
            self._end("face_lost")
            return
        state.anchor *= state.anchor_area > 0
        state.attempt, state.evidence = _Attempt(), Evidence()

    def _end(self, failure: str | None) -> None:
        state = self._state
        state.done, state.failure, state.attempt = True, failure, _Attempt()
        state.anchor = state.snapshot = b""
        state.evidence.draw_reference()
