"""Turning a manifest row into a photo and the face in it."""

import os
from dataclasses import dataclass
from functools import cache

from msgspec import structs
from PIL import Image

from unspoof.data.manifest import Sample
from unspoof.errors import MediaError
from unspoof.file_names import FINDER_FILE
from unspoof.geometry import Box, window_on
from unspoof.inference.crop import View, crop_face
from unspoof.inference.finder import FaceFinder
from unspoof.inference.framing import Framing
from unspoof.inference.spec import SHIPPED, Crop, Plane
from unspoof.media.images import load_plane
from unspoof.training.config import FaceConfig
from unspoof.training.datasets.sampling import read_frame

_DRAWING_SIDE = 300


@dataclass(frozen=True)
class Scene:
    image: Image.Image
    face: Box
    planes: tuple[Image.Image, ...] = ()
    closest: float = 1.1  # The tightest crop scale at which the label still shows.

    def shrunk(self, zoom: float) -> "Scene":
        """A smaller copy, in colour alone."""
        width, height = (max(round(side * zoom), 1) for side in self.image.size)
        image = self.image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
        return Scene(image, self.face.scaled(zoom))

    def small(self) -> "Scene":
        """No larger than drawing on it needs."""
        return self.shrunk(min(_DRAWING_SIDE / min(self.image.size), 1))

    def part(self, window: Box) -> "Scene":
        """What shows through a window, in colour alone."""
        window = window.rounded().clipped(self.image.size)
        if not window.area:
            return self
        return Scene(self.image.crop(window.corners), self.face.moved(-window.x, -window.y))

    def reshaped(self, aspect: float) -> "Scene":
        """The largest part of this shape, around the face."""
        width, height = size = self.image.size
        w, h = min(width, height * aspect), min(height, width / aspect)
        return self.part(window_on(self.face, w, h, size))

    def view(self, crop: Crop, **changes: float) -> View:
        return crop_face(self.image, self.face, structs.replace(crop, **changes), self.planes)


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
