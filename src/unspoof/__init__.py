"""Face anti-spoofing: is this a live person, or a print, a screen or a mask?"""

from pathlib import Path

from unspoof.calibration.adapt import Adaptation, adapt
from unspoof.errors import LimitError, MediaError, MissingExtraError, UnspoofError
from unspoof.geometry import Box
from unspoof.inference.checker import Checker
from unspoof.inference.results import Face, Result
from unspoof.inference.temporal.stream import Stream

__version__ = "0.1.0"
__all__ = [
    "EXAMPLE",
    "Adaptation",
    "Box",
    "Checker",
    "Face",
    "LimitError",
    "MediaError",
    "MissingExtraError",
    "Result",
    "Stream",
    "UnspoofError",
    "adapt",
]

EXAMPLE = Path(__file__).parent / "example.jpg"
