"""Errors whose message is meant for the user."""

from importlib.util import find_spec

_EXTRA_MODULES = {
    "heic": ("pillow_heif",),
    "video": ("av",),
    "serve": (
        "fastapi",
        "fastapi_offline",
        "uvicorn",
        "python_multipart",
        "prometheus_client",
        "psutil",
    ),
    "camera": ("cv2",),
    "redis": ("redis",),
    "report": ("matplotlib", "jinja2"),
    "train": ("torch", "torchvision", "timm", "lightning", "onnx", "onnxscript", "pydantic"),
    "cuda": ("onnx",),
    "ray": ("ray",),
}


class UnspoofError(Exception):
    """A problem that the user can fix. The message is one line and names the cause."""


class MediaError(UnspoofError):
    """A photo or video that cannot be read."""


class LimitError(MediaError):
    """A photo or video past a stated limit."""


class MissingExtraError(UnspoofError):
    """A feature whose optional dependencies are not installed."""


def require(extra: str, purpose: str) -> None:
    """Say what to install unless the extra's packages are there."""
    if any(find_spec(module) is None for module in _EXTRA_MODULES[extra]):
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of unspoof'
        )
