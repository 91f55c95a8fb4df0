"""What each value of the `augment` setting does to a scene."""

from dataclasses import replace

from unspoof.inference.crop import View
from unspoof.inference.spec import Crop
from unspoof.synthetic.scene import Scene
from unspoof.training.augment.geometric import framed_view, reframed_scene
from unspoof.training.augment.paper import paper_view
from unspoof.training.augment.photometric import relight, shift_tones, vary_camera
from unspoof.training.augment.rand_augment import rand_augment
from unspoof.training.datasets.draws import Rng


def camera_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    view = framed_view(scene, crop, rng)
    return replace(view, image=vary_camera(view.image, rng))


def harsh_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    view = camera_view(scene, crop, rng)
    return replace(view, image=shift_tones(view.image, rng))


def wide_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    view = framed_view(reframed_scene(scene, rng), crop, rng)
    return replace(view, image=vary_camera(relight(view.image, view.face, rng), rng))


def rand_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    return rand_augment(framed_view(scene, crop, rng), rng)


def plain_view(scene: Scene, crop: Crop, rng: Rng) -> View:
    return scene.view(crop)


RECIPES = {
    "wide": wide_view,
    "camera": camera_view,
    "harsh": harsh_view,
    "rand": rand_view,
    "paper": paper_view,
    "none": plain_view,
}
