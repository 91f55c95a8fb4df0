"""The classifier's training examples: which row comes next, and how it is shown."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from unspoof.data.manifest import LABELS, Sample
from unspoof.errors import MediaError
from unspoof.geometry import window_on
from unspoof.inference.crop import View
from unspoof.synthetic.backgrounds import add_door_frame, add_medical_mask, change_room
from unspoof.synthetic.close_attacks import close_attack
from unspoof.synthetic.filters import filtered
from unspoof.synthetic.hand_held import hand_held_print
from unspoof.synthetic.held_up import (
    add_decoy,
    add_neighbour,
    add_poster,
    full_screen_attack,
    held_up_attack,
    large_screen_attack,
)
from unspoof.synthetic.paper_masks import paper_mask_attack
from unspoof.synthetic.scene import Scene
from unspoof.training.augment.recipes import RECIPES
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Example, Rng
from unspoof.training.datasets.non_faces import NonFaces
from unspoof.training.datasets.sampling import Pool
from unspoof.training.datasets.scenes import read_scene
from unspoof.training.families import FAMILIES, family_of

_NO_FACE_SHARE = 0.08
_FULL_SCREEN_SHARE = 0.25  # Of synthetic attacks.
_MAX_SHARE_TO_MOVE = 0.3  # A tighter crop has no room to change.

_CUT_TIGHT = ("", "screen", "print")  # Live faces, and these families.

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
        # There is no depth or infrared for what is drawn.
        chance, doubt = rng.random() if not config.planes else 1, config.label_smoothing / 2
        family = family_of(sample.species) if sample.label == "attack" else ""
        # Only a real screen or print leaves its trace in the face itself.
        if max(1 - config.tight_crops, config.simulate) < chance < 1 and family in _CUT_TIGHT:
            scene = _tight(self._read(sample, rng), bool(family), rng)
            return self._example(scene, doubt if family else 1 - doubt, rng, family and "tight")
        if sample.label == "live":
            return self._example(self._live(sample, chance, rng), 1 - doubt, rng)
        scene, family = self._attack(sample, chance, rng)
        return self._example(scene, doubt, rng, family)

    def _live(self, sample: Sample, chance: float, rng: Rng) -> Scene:
        """The row, at times with what a synthetic attack has too, but which is no sign of one."""
        config, scene = self._config, self._read(sample, rng)
        close, masks = config.simulate * config.close_attacks, config.simulate * config.masks
        held_up = config.simulate * (1 - config.filters) - close - masks
        if (chance := chance - held_up / 2) < 0:
            return add_decoy(scene, self._read(self._people.draw(rng), rng), rng)
        if (chance := chance - 0.6 * close) < 0:
            return add_door_frame(scene, rng)
        if (chance := chance - 0.2 * masks) < 0:
            return add_medical_mask(scene, rng)
        if (chance := chance - 0.6 * close) < 0:
            return add_poster(scene, self._read(self._people.draw(rng), rng), rng)
        # An edge that is close to the face is still a sign of a print.
        if chance < 0.3 * close and scene.image.width > 3 * scene.face.w:
            return add_neighbour(scene, self._held_up_attack(rng)[0], rng)
        return scene

    def _attack(self, sample: Sample, chance: float, rng: Rng) -> tuple[Scene, str]:
        """The row, or for the set share a synthetic attack in its place, with its family."""
        config = self._config
        if chance >= config.simulate:
            scene = self._read(sample, rng)
            return replace(scene, closest=config.closest_attack), family_of(sample.species)
        if (kind := chance / config.simulate - config.close_attacks) < 0:
            return self._close_attack(rng)
        if (kind := kind - config.masks) < 0:
            victim, wearer = self._anyone(rng, 0.08, 0.6), self._anyone(rng, 0.02, 0.25)
            return paper_mask_attack(victim, wearer, rng), "mask"
        if kind < config.filters:
            return filtered(self._anyone(rng), rng), "filter"
        return self._held_up_attack(rng)

    def _close_attack(self, rng: Rng) -> tuple[Scene, str]:
        kind, victim, backdrop = rng.random(), self._anyone(rng), self._backdrop(rng)
        if kind > 0.78:
            return hand_held_print(victim, backdrop, rng), "print"
        screen = kind < 0.35
        scene = close_attack(victim, backdrop, screen, rng)
        return scene, "close_screen" if screen else "close_print"

    def _anyone(self, rng: Rng, min_share: float = 0, max_share: float = 0.45) -> Scene:
        """A live face, by preference one that takes such a share of its photo."""
        for _ in range(3):
            pool = self._people if rng.random() < 0.5 else self._pools["live"]
            scene = read_scene(pool.draw(rng), self._config)
            if min_share < scene.face.share_of(scene.image.size) < max_share:
                break
        return scene

    def _backdrop(self, rng: Rng) -> Image.Image | None:
        return self._non_faces.backdrop(rng) if self._non_faces else None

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
            return change_room(scene.small(), label == "live", self._backdrop(rng), rng)
        return scene

    def _held_up_attack(self, rng: Rng) -> tuple[Scene, str]:
        kind, live = rng.random(), self._pools["live"]
        if kind < _FULL_SCREEN_SHARE * (1 - self._config.large_screens):
            return full_screen_attack(self._read(self._people.draw(rng), rng), rng), "screen"
        victim = self._read((self._people if rng.random() < 0.5 else live).draw(rng), rng)
        if kind > 1 - self._config.large_screens:
            return large_screen_attack(victim, self._read(live.draw(rng), rng), rng), "close_screen"
        # The room needs space around its face; failing that, the photo is its own backdrop.
        rooms = (read_scene(live.draw(rng), self._config) for _ in range(4))
        roomy = (
            self._moved(room, "live", rng)
            for room in rooms
            if room.face.share_of(room.image.size) < 0.14
        )
        room, screen = next(roomy, victim), rng.random() < 0.5
        return held_up_attack(victim, room, screen, rng), "screen" if screen else "print"

    def _example(self, scene: Scene, target: float | None, rng: Rng, family: str = "") -> Example:
        config = self._config
        view = RECIPES[config.augment](scene, config.crop, rng)
        return as_example(view, target, family)


def _tight(scene: Scene, attack: bool, rng: Rng) -> Scene:
    """A square round the face. The `too_close` gate turns away attacks that are cut closer."""
    side = max(scene.face[2:]) * rng.uniform(1.25 if attack else 1, 2)
    width, height = (min(side, own) for own in scene.image.size)
    return replace(
        scene.part(window_on(scene.face, width, height, scene.image.size)), closest=math.inf
    )


def as_example(view: View, target: float | None, family: str = "") -> Example:
    """`target` is P(live), or None where there is no face. `family` is an attack's, if known."""
    return {
        "pixels": view.pixels(),
        "face": np.array(view.face, np.float32),
        "target": np.float32(target or 0),
        "is_face": np.float32(target is not None),
        "family": np.int64(list(FAMILIES).index(family) if family else -1),
    }


def plain_examples(samples: Sequence[Sample], config: TrainConfig) -> Iterator[Example]:
    """Rows as they are, in order, leaving out those that cannot be read."""
    for sample in samples:
        try:
            view = read_scene(sample, config, config.planes).view(config.crop)
        except MediaError as error:
            log.warning("skipped %s", error)
        else:
            yield as_example(view, float(sample.label == "live"))
