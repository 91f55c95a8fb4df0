"""Whether a capture is good enough to judge."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from unspoof.geometry import Box
from unspoof.inference.crop import View
from unspoof.inference.framing import Framing
from unspoof.inference.spec import Gates
from unspoof.media.images import cut_out

_PATCH, _CELLS = 32, 28
_WHITE, _DIM = 245, 32


@dataclass(frozen=True)
class Quality:
    face_pixels: float  # The face's longer side in the original photo.
    frame_share: float  # The face's area over the photo's.
    visible: float  # The share of the face inside the photo.
    brightness: float  # The grey level that a tenth of the face's middle exceeds.
    clipped: float  # The share of the face's middle that is white.
    contrast: float  # The std of its grey levels.
    sharpness: float  # The std of their Laplacian over `contrast`.
    colour: float  # How much the crop's colour varies, in grey levels.
    hues: float  # How much of that its brightness does not predict. A tinted grey has none.

    @property
    def is_dim(self) -> bool:
        """Above the gate, yet dark enough for a live face to score low at times."""
        return self.brightness < _DIM

    def problem(self, gates: Gates) -> str | None:
        """The reason code of the first gate that fails."""
        passes = {
            "too_small": self.face_pixels >= gates.least_face_pixels,
            "too_close": self.frame_share <= gates.most_frame_share,
            "cut_off": self.visible >= gates.least_visible,
            "too_dark": self.brightness >= gates.least_brightness,
            "washed_out": self.clipped <= gates.most_clipped
            and (self.contrast >= gates.least_contrast or self.brightness < 128),
            "no_colour": self.colour >= gates.least_colour and self.hues >= gates.least_hues,
            "blurred": self.sharpness >= gates.least_sharpness,
        }
        return next((reason for reason, passed in passes.items() if not passed), None)


def is_dark(image: Image.Image, gates: Gates) -> bool:
    grey = image.resize((_PATCH, _PATCH), Image.Resampling.NEAREST).convert("L")
    return bool(np.percentile(np.asarray(grey), 90) < gates.least_brightness)


def measure_quality(framing: Framing, face: Box, view: View) -> Quality:
    size = framing.image.size
    middle = face.grown(0.8).rounded().clipped(size)
    shown = min(middle.w, middle.h) >= 1
    patch = cut_out(framing.image, middle) if shown else Image.new("L", (1, 1))
    patch = patch.convert("L").resize((_PATCH, _PATCH), Image.Resampling.BILINEAR)
    grey = np.asarray(patch, np.float32)
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    contrast = float(grey.std())
    sparse = np.asarray(view.image.resize((16, 16), Image.Resampling.NEAREST), np.float32)
    return Quality(
        face_pixels=max(face.w, face.h) / framing.scale,
        frame_share=face.share_of(size),
        visible=face.clipped(size).area / face.area,
        brightness=float(np.sort(grey, axis=None)[grey.size * 9 // 10]),
        clipped=np.count_nonzero(grey >= 248) / grey.size,
        contrast=contrast,
        sharpness=float((around - 4 * grey[1:-1, 1:-1]).std()) / max(contrast, 1),
        colour=float((sparse[..., ::2] - sparse[..., 1:2]).std()),
        hues=_hues(view.image),
    )


def _hues(image: Image.Image) -> float:
    """What is left of the colours after a smooth curve of brightness has explained what it can."""
    step = max(image.width // _CELLS, 1)
    # Clipping bends the curve, so cells with any white in them are left out.
    white = Image.fromarray((np.asarray(image) >= _WHITE) * np.uint8(255)).reduce(step)
    cells = np.asarray(image.reduce(step), np.float64).reshape(-1, 3)
    cells = cells[np.asarray(white).reshape(-1, 3) @ np.ones(3) == 0]
    if len(cells) < _CELLS:
        return 0.0
    chroma, luma = cells[:, ::2] - cells[:, 1:2], cells @ (0.299, 0.587, 0.114)
    powers = np.vander((luma - luma.mean()) / max(luma.std(), 1), 5)
    curve = np.linalg.solve(powers.T @ powers + 1e-6 * np.eye(5), powers.T @ chroma)
    misses = np.sort(np.hypot(*(chroma - powers @ curve).T))
    # Rounding and compression leave more under a strong tint.
    return float(misses[len(misses) * 4 // 5] / (1 + np.abs(chroma).mean() / 20))
