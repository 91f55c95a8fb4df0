"""A photo with the face in it, and the cuts that drawing takes from it."""

from dataclasses import dataclass

from msgspec import structs
from PIL import Image

from unspoof.geometry import Box, window_on
from unspoof.inference.crop import View, crop_face
from unspoof.inference.spec import Crop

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
