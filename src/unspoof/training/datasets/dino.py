"""DINO's multi-crop views of a face."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from torchvision.transforms import v2

from unspoof.data.manifest import Sample
from unspoof.synthetic.tones import log_uniform
from unspoof.training.augment.photometric import vary_camera, with_torch_seed
from unspoof.training.config import PretrainConfig
from unspoof.training.datasets.draws import Example, Rng
from unspoof.training.datasets.sampling import Pool
from unspoof.training.datasets.scenes import read_scene

_COLOURS = v2.Compose(
    [v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8), v2.RandomGrayscale(0.2)]
)


class MultiCrop:
    """Two global views and several local ones.

    DINO's own views teach a network to ignore blur and colour, which are signs of an attack.
    The mild ones vary only as cameras do.
    """

    def __init__(self, config: PretrainConfig, samples: Sequence[Sample]) -> None:
        self._config = config
        self._pool = Pool(samples, lambda sample: sample.source)

    def __call__(self, rng: Rng, index: int) -> Example:
        config = self._config
        scene = read_scene(self._pool.draw(rng), config)
        image = scene.view(config.crop, size=config.size * 3 // 2).image
        first = self._view(image, config.size, (0.4, 1), rng, blur=1)
        second = self._view(image, config.size, (0.4, 1), rng, blur=0.1, solarise=0.2)
        views: Example = {"global": np.stack([first, second])}
        if config.local_crops:
            local = [
                self._view(image, config.local_size, (0.05, 0.4), rng, blur=0.5)
                for _ in range(config.local_crops)
            ]
            views["local"] = np.stack(local)
        return views

    def _view(
        self,
        image: Image.Image,
        size: int,
        areas: tuple[float, float],
        rng: Rng,
        blur: float,
        solarise: float = 0,
    ) -> np.typing.NDArray[np.uint8]:
        area, aspect = rng.uniform(*areas), log_uniform(rng, 3 / 4, 4 / 3)
        sides = np.sqrt([area * aspect, area / aspect]).clip(max=1) * image.width
        corner = rng.random(2) * (image.width - sides)
        view = image.resize((size, size), box=(*corner, *np.minimum(corner + sides, image.width)))
        view = ImageOps.mirror(view) if rng.random() < 0.5 else view
        if self._config.views == "mild":
            return np.asarray(vary_camera(view, rng))
        view = with_torch_seed(_COLOURS, view, rng)
        if rng.random() < blur:
            view = view.filter(ImageFilter.GaussianBlur(rng.uniform(0.1, 2)))
        return np.asarray(ImageOps.solarize(view) if rng.random() < solarise else view)
