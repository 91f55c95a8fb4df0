"""The classifier's training examples: which row comes next, and how it is shown."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np

from unspoof.data.manifest import LABELS, Sample
from unspoof.errors import MediaError
from unspoof.inference.crop import View
from unspoof.training.augment.backgrounds import change_room
from unspoof.training.augment.recipes import RECIPES
from unspoof.training.augment.synthetic_attacks import (
    add_decoy,
    full_screen_attack,
    held_up_attack,
    large_screen_attack,
)
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Example, Rng
from unspoof.training.datasets.non_faces import NonFaces
from unspoof.training.datasets.sampling import Pool
from unspoof.training.datasets.scenes import Scene, read_scene

_NO_FACE_SHARE = 0.08
_FULL_SCREEN_SHARE = 0.25  # Of synthetic attacks.
_MAX_SHARE_TO_MOVE = 0.3  # A tighter crop has no room to change.

log = logging.getLogger(__name__)


class ClassifierExamples:
    """Draws labelled rows, synthetic attacks, non-faces and a teacher's pseudo-labels.

    `pseudo_labels` pairs unlabelled rows with a teacher's P(live).
    """

    def __init__(
        self,
        config: TrainConfig,
        labelled: Sequence[Sample],
        faces: Sequence[Sample] = (),
        pseudo_labels: Sequence[tuple[Sample, float]] = (),
    ) -> None:
        self._config, self._labelled, self._pseudo_labels = config, labelled, pseudo_labels
        self._pools = {
            label: Pool([s for s in labelled if s.label == label], lambda s: s.source)
            for label in LABELS
        }
        # By subject, so that synthetic attacks show many people.
        self._people = Pool(self._pools["live"].samples, lambda s: s.group)
        self._non_faces = NonFaces(faces, config) if faces else None
        self.pseudo_label_share = 1 - 1 / (1 + config.unlabelled_ratio) if pseudo_labels else 0.0

    def __call__(self, rng: Rng, index: int) -> Example:
        config = self._config
        # Pseudo-labels take evenly spaced places, so every batch holds them in the set ratio.
        if int((index + 1) * self.pseudo_label_share) > int(index * self.pseudo_label_share):
            sample, target = self._pseudo_labels[int(rng.integers(len(self._pseudo_labels)))]
            return self._example(self._read(sample, rng), target, rng)
        if self._non_faces and rng.random() < _NO_FACE_SHARE:
            return self._example(self._non_faces.draw(rng), None, rng)
        if config.balance:
            sample = self._pools[LABELS[rng.integers(2)]].draw(rng)
        else:
            sample = self._labelled[int(rng.integers(len(self._labelled)))]
        # There is no depth or infrared for a synthetic attack.
        chance = rng.random() if not config.planes else 1
        if sample.label == "attack" and chance < config.simulate:
            scene = self._synthetic_attack(rng)
        elif sample.label == "live" and chance < config.simulate / 2:
            scene = add_decoy(self._read(sample, rng), self._read(self._people.draw(rng), rng), rng)
        else:
            scene = self._read(sample, rng)
        doubt = config.label_smoothing / 2
        return self._example(scene, 1 - doubt if sample.label == "live" else doubt, rng)

    def _read(self, sample: Sample, rng: Rng) -> Scene:
        return self._moved(read_scene(sample, self._config, self._config.planes), sample.label, rng)

    def _moved(self, scene: Scene, label: str, rng: Rng) -> Scene:
        """The scene, in another room for the set share of labelled photos."""
        config = self._config
        # There is no depth or infrared for another room.
        movable = (
            label
            and not scene.planes
            and scene.face.share_of(scene.image.size) < _MAX_SHARE_TO_MOVE
        )
        if config.rooms and movable and rng.random() < config.rooms:
            backdrop = self._non_faces.backdrop(rng) if self._non_faces else None
            return change_room(scene.small(), label == "live", backdrop, rng)
        return scene

    def _synthetic_attack(self, rng: Rng) -> Scene:
        kind, live = rng.random(), self._pools["live"]
        if kind < _FULL_SCREEN_SHARE * (1 - self._config.large_screens):
            return full_screen_attack(self._read(self._people.draw(rng), rng), rng)
        victim = self._read((self._people if rng.random() < 0.5 else live).draw(rng), rng)
        if kind > 1 - self._config.large_screens:
            return large_screen_attack(victim, self._read(live.draw(rng), rng), rng)
        # The room needs space around its face; failing that, the photo is its own backdrop.
        rooms = (read_scene(live.draw(rng), self._config) for _ in range(4))
        roomy = (
            self._moved(room, "live", rng)
            for room in rooms
            if room.face.share_of(room.image.size) < 0.14
        )
        return held_up_attack(victim, next(roomy, victim), rng)

    def _example(self, scene: Scene, target: float | None, rng: Rng) -> Example:
        config = self._config
        view = RECIPES[config.augment](scene, config.crop_scale, config.size, rng)
        return as_example(view, target)


def as_example(view: View, target: float | None) -> Example:
    """`target` is P(live), or None where there is no face."""
    return {
        "pixels": view.pixels(),
        "face": np.array(view.face, np.float32),
        "target": np.float32(target or 0),
        "is_face": np.float32(target is not None),
    }


def plain_examples(samples: Sequence[Sample], config: TrainConfig) -> Iterator[Example]:
    """Rows as they are, in order, leaving out those that cannot be read."""
    for sample in samples:
        try:
            view = read_scene(sample, config, config.planes).view(config.crop_scale, config.size)
        except MediaError as error:
            log.warning("skipped %s", error)
        else:
            yield as_example(view, float(sample.label == "live"))
