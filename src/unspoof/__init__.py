"""Face anti-spoofing: is this a live person, or a print or a screen?"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unspoof.errors import LimitError, MediaError, MissingExtraError, UnspoofError
from unspoof.geometry import Box
from unspoof.inference.checker import Checker
from unspoof.inference.results import Face, Result
from unspoof.inference.targets import OperatingPoint
from unspoof.inference.temporal.session import Session, Step
from unspoof.inference.temporal.stream import Stream

if TYPE_CHECKING:
    from unspoof.calibration.adapt import adapt
    from unspoof.calibration.outcome import Adaptation
    from unspoof.capture.api import camera
    from unspoof.data.index import Index, index
    from unspoof.evaluation.compare import compare
    from unspoof.evaluation.evaluate import Evaluation, evaluate
    from unspoof.inference.shortcut import check
    from unspoof.scoring.score import score
    from unspoof.service.api import serve
    from unspoof.training.api import pretrain, train
    from unspoof.training.crossval import CrossValidation, crossval

__version__ = "0.1.0"
__all__ = [
    "EXAMPLE",
    "Adaptation",
    "Box",
    "Checker",
    "CrossValidation",
    "Evaluation",
    "Face",
    "Index",
    "LimitError",
    "MediaError",
    "MissingExtraError",
    "OperatingPoint",
    "Result",
    "Session",
    "Step",
    "Stream",
    "UnspoofError",
    "adapt",
    "camera",
    "check",
    "compare",
    "crossval",
    "evaluate",
    "index",
    "pretrain",
    "score",
    "serve",
    "train",
]

EXAMPLE = Path(__file__).parent / "example.jpg"

# These load on first use, so that a check starts quickly and needs no extra.
_LAZY = {
    "calibration.adapt": ("adapt",),
    "calibration.outcome": ("Adaptation",),
    "capture.api": ("camera",),
    "data.index": ("Index", "index"),
    "evaluation.compare": ("compare",),
    "evaluation.evaluate": ("Evaluation", "evaluate"),
    "inference.shortcut": ("check",),
    "scoring.score": ("score",),
    "service.api": ("serve",),
    "training.api": ("pretrain", "train"),
    "training.crossval": ("CrossValidation", "crossval"),
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(f"unspoof.{module}"), name)
    raise AttributeError(f"module 'unspoof' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
