"""Turning a manifest row into a photo and the face in it."""

import os
from functools import cache

from unspoof.data.manifest import Sample
from unspoof.errors import MediaError
from unspoof.file_names import FINDER_FILE
from unspoof.geometry import Box
from unspoof.inference.finder import FaceFinder
from unspoof.inference.framing import Framing
from unspoof.inference.spec import SHIPPED, Plane
from unspoof.media.images import load_plane
from unspoof.synthetic.scene import Scene
from unspoof.training.config import FaceConfig
from unspoof.training.datasets.sampling import read_frame


def process_finder(thorough: bool) -> FaceFinder:
    """One for each process, since a session does not survive a fork."""
    return _finder(thorough, os.getpid())


@cache
def _finder(thorough: bool, process: int) -> FaceFinder:
    return FaceFinder(SHIPPED / FINDER_FILE, thorough)


def read_scene(sample: Sample, config: FaceConfig, planes: tuple[Plane, ...] = ()) -> Scene:
    """The row's box, else the largest face, else with the gates off the whole photo."""
    frame = read_frame(sample, config.working_side)
    framing = Framing.without_bars(frame) if config.gates and not planes else Framing.whole(frame)
    if sample.box:
        face = framing.from_given(sample.box)
    elif faces := process_finder(config.thorough_finder).find(framing.image):
        face = faces[0]
    elif not config.gates:
        face = Box(0, 0, *frame.image.size)
    else:
        raise MediaError(f"{sample.path}: no face found")
    try:
        layers = tuple(load_plane(getattr(sample, name)) for name in planes)
    except MediaError as error:
        raise MediaError(f"{sample.path}: its {' or '.join(planes)} image: {error}") from error
    return Scene(framing.image, face, layers)
