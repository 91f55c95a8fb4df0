"""Things that the finder mistakes for faces, so that the classifier can overrule it."""

from collections.abc import Sequence

from PIL import Image, ImageOps

from unspoof.data.manifest import Sample
from unspoof.errors import UnspoofError
from unspoof.geometry import Box
from unspoof.synthetic.scene import Scene
from unspoof.training.config import TrainConfig
from unspoof.training.datasets.draws import Rng
from unspoof.training.datasets.finder import faces_by_photo
from unspoof.training.datasets.sampling import Pool, read_frame
from unspoof.training.datasets.scenes import process_finder

_EAGER_THRESHOLD = 0.22
_BACKDROP_SIDE = 120


class NonFaces:
    """Draws from a manifest that lists every face box, and photos without a face."""

    def __init__(self, samples: Sequence[Sample], config: TrainConfig) -> None:
        self._config = config
        self._faces = faces_by_photo(samples)
        empty = [sample for sample in samples if not self._faces[sample.path]]
        if not empty:
            raise UnspoofError(f"{config.faces} has no train row without a box")
        self._any, self._empty = (Pool(rows, lambda s: s.source) for rows in (samples, empty))

    def backdrop(self, rng: Rng) -> Image.Image:
        return read_frame(self._empty.draw(rng), _BACKDROP_SIDE).image

    def draw(self, rng: Rng) -> Scene:
        config = self._config
        for pool in [self._any] * 3 * int(rng.random() < 0.6) + [self._empty] * 2:
            sample = pool.draw(rng)
            frame = read_frame(sample, config.working_side)
            # Mirrored, the photo is a little less familiar to the finder.
            image = ImageOps.mirror(frame.image)
            boxes = (box.scaled(frame.scale) for box in self._faces[sample.path])
            faces = [box._replace(x=image.width - box.x - box.w).grown(1.2) for box in boxes]
            for found in process_finder(thorough=False).find(image, _EAGER_THRESHOLD):
                if not any(found.intersection(face).area for face in faces):
                    return Scene(image, found)
        width = min(image.size) * rng.uniform(0.12, 0.6)
        x, y = rng.uniform(0.3, 0.7, 2) * image.size
        return Scene(image, Box(x - width / 2, y - width * 0.65, width, width * 1.3))
