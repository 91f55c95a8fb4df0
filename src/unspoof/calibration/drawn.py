"""Attacks drawn from a live photo, as the camera that took it would have seen them."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from unspoof.inference.framing import Framing
from unspoof.inference.predictor import Predictor
from unspoof.inference.verdicts import Prediction
from unspoof.media.images import Frame
from unspoof.scoring.degrade import add_noise
from unspoof.synthetic.close_attacks import close_attack
from unspoof.synthetic.held_up import held_up_attack, large_screen_attack
from unspoof.synthetic.paper_masks import paper_mask_attack
from unspoof.synthetic.scene import Scene
from unspoof.synthetic.tones import Rng, apply_curves

_WHITE = 235  # What the brightest twentieth of a well-lit room reaches, in each channel.
_LEVELS = np.linspace(0, 1, 256)
_HELD_UP = (
    lambda scene, rng: held_up_attack(scene, scene, True, rng),
    lambda scene, rng: held_up_attack(scene, scene, False, rng),
    lambda scene, rng: large_screen_attack(scene, scene, rng),
)
_KINDS = (
    *_HELD_UP,
    lambda scene, rng: close_attack(scene, scene.image, rng.random() < 0.4, rng),
    lambda scene, rng: paper_mask_attack(scene, scene, rng),
)


class Limit(NamedTuple):
    """The lowest value of a measure in `Quality` that a gate would let through."""

    measure: str
    value: float


def draw_attacks(
    predictor: Predictor,
    frame: Frame,
    victim: Prediction,
    seeds: Iterable[int],
    limit: Limit | None,
) -> Iterator[Prediction]:
    """One attack a seed, of each kind in turn. With a `limit`, held-up ones about as poor as that.

    Each is drawn on the photo with its exposure and tint undone, and then gets them back. So a
    fit cannot tell the attacks from the live photos by those.
    """
    framing, faces = predictor.locate(frame)
    face = max(faces, key=lambda own: framing.to_given(own).iou(victim.box))
    levels = np.percentile(np.asarray(framing.image.reduce(4)), 95, axis=(0, 1))
    gains = (levels / _WHITE).clip(0.03, 1)[:, None]
    scene = Scene(apply_curves(framing.image, _LEVELS / gains), face)
    kinds = _HELD_UP if limit else _KINDS
    for seed in seeds:
        attack = kinds[seed % len(kinds)](scene, rng := np.random.default_rng(seed))
        attack = Scene(apply_curves(attack.image, _LEVELS * gains), attack.face)
        attack = attack.shrunk(min(victim.box.h / attack.face.h, 1))
        if limit:
            share = limit.value / max(getattr(victim.quality, limit.measure), limit.value)
            attack = _worsened(attack, limit, share, rng)
        prediction = predictor.classify(Framing.whole(Frame(attack.image)), attack.face)
        if math.isfinite(prediction.logit):
            yield prediction


def _worsened(attack: Scene, limit: Limit, share: float, rng: Rng) -> Scene:
    """`share` is the limit over the victim's own measure."""
    image, face = attack.image, attack.face
    if limit.measure == "face_pixels":
        return attack.shrunk(min(limit.value / max(face.w, face.h), 1))
    if limit.measure == "brightness":
        image = add_noise(image.point(lambda level: share * level), 1.5, rng)
    elif limit.measure == "hues":
        grey = image.convert("L")
        tint = np.asarray(image).mean((0, 1)) / max(np.asarray(grey).mean(), 1)
        image = Image.blend(
            apply_curves(grey.convert("RGB"), _LEVELS * tint[:, None]), image, share
        )
    else:
        image = image.filter(ImageFilter.GaussianBlur(face.h * rng.uniform(0.02, 0.04)))
    return Scene(image, face)
