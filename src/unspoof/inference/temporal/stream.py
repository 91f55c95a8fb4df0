"""A camera's frames, with verdicts that do not flicker."""

import time as clock
from dataclasses import dataclass, replace

from unspoof.inference.boxes import BoxLike, parse_box
from unspoof.inference.predictor import Predictor
from unspoof.inference.results import Face, Result
from unspoof.inference.temporal.motion import Snapshot
from unspoof.inference.temporal.policies import FRAMES_TO_SETTLE, MIN_CHANGE, settled_verdict
from unspoof.inference.temporal.tracking import Tracker
from unspoof.inference.verdicts import combine
from unspoof.media.images import Photo

# A caller may read a camera more often than it has a new frame.
_MAX_REPEATS = 8
_MAX_REPEAT_SECONDS = 0.5


@dataclass(frozen=True)
class _History:
    """One track's last frames, and the one that gave it its verdict."""

    recent: tuple[Face, ...] = ()
    settled: Face | None = None

    def after(self, face: Face) -> "_History":
        recent = (*self.recent, face)[-FRAMES_TO_SETTLE:]
        verdict = settled_verdict(None if self.settled is None else self.settled.verdict, recent)
        if verdict is None:
            return _History(recent)
        return _History(recent, face if verdict == face.verdict else self.settled)

    def shown(self, face: Face, track: int, waiting: str) -> Face:
        if self.settled is None:
            reason = face.reason or waiting
            return replace(face, verdict="undecided", reason=reason, attack_type=None, track=track)
        # After a poor frame, the face to recognise is still the last that was live.
        names = "verdict", "score", "reason", "attack_type", "crop"
        return replace(face, track=track, **{name: getattr(self.settled, name) for name in names})


class Stream:
    """One camera's frames, in order. Use one stream a camera, from one thread."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._tracker = predictor, Tracker()
        self._histories: dict[int, _History] = {}
        self._snapshot: Snapshot | None = None
        self._changed_at, self._repeats = 0.0, 0
        self._frames_since_attack = FRAMES_TO_SETTLE

    def update(
        self,
        frame: Photo,
        time: float | None = None,
        *,
        box: BoxLike | None = None,
        bgr: bool = False,
        depth: Photo | None = None,
        ir: Photo | None = None,
    ) -> Result:
        """Judge the next frame, or its face at `box`. `time` is in seconds, and defaults to now."""
        now, predictor = clock.monotonic() if time is None else time, self._predictor
        try:
            loaded = predictor.load(frame, given := parse_box(box), bgr=bgr)
            predictions = predictor.predict(loaded, given, predictor.load_planes(depth, ir))
        except Exception:
            self._tracker.reset()
            raise
        single, tracks = (
            predictor.judge(loaded, predictions),
            self._tracker.update(predictions, now),
        )
        frozen = self._note_change(Snapshot.of(loaded, predictions[0].box if tracks else None), now)
        self._histories = {n: self._histories.get(n, _History()) for n in self._tracker.numbers}
        faces = []
        for face, track in zip(single.faces, tracks, strict=True):
            history = self._histories[track]
            if frozen and face.verdict != "attack":
                history = _History()
            elif not (face and self._repeats):  # A repeat is no new evidence of life.
                history = history.after(face)
            self._histories[track] = history
            faces.append(history.shown(face, track, "frozen" if self._repeats > 1 else "settling"))
        self._frames_since_attack = (single.verdict != "attack") * (self._frames_since_attack + 1)
        steady = replace(combine(tuple(faces)) if faces else single, model=predictor.name)
        if steady and self._frames_since_attack < FRAMES_TO_SETTLE:
            return replace(steady, verdict="undecided", score=single.score, reason="settling")
        return steady

    def _note_change(self, snapshot: Snapshot, now: float) -> bool:
        """Count repeats, and say whether they have gone on for too long."""
        if self._snapshot is None or snapshot.change_from(self._snapshot) >= MIN_CHANGE:
            self._snapshot, self._changed_at, self._repeats = snapshot, now, 0
        else:
            self._repeats += 1
        lasting = self._repeats > 1 and now - self._changed_at >= _MAX_REPEAT_SECONDS
        return lasting or self._repeats >= _MAX_REPEATS
