"""ONNX Runtime sessions, with its telemetry off."""

import os
import sys
import warnings
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from unspoof.errors import UnspoofError, require

if "onnxruntime" in sys.modules and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
    warnings.warn(
        "onnxruntime was imported before unspoof, so its telemetry may be on: "
        "set ORT_DISABLE_TELEMETRY=1 before importing it",
        stacklevel=2,
    )
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Device = Literal["cpu", "cuda"]


def open_session(graph: Path, threads: int = 1, device: Device = "cpu", **axes: int) -> Any:
    """Load a graph. `threads` is the number that one call may use, and `axes` fixes free ones."""
    options = onnxruntime.SessionOptions()
    for name, length in axes.items():
        options.add_free_dimension_override_by_name(name, length)
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Failures arrive as exceptions.
    # The finder and the classifier take turns: an idle pool must not spin against the busy one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Work goes out in shrinking pieces, so that no thread waits for a slower one.
    options.add_session_config_entry("session.dynamic_block_base", "4")
    providers = ["CPUExecutionProvider"]
    if device == "cuda":
        if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
            raise UnspoofError(
                "CUDA needs another build of ONNX Runtime: "
                "pip uninstall onnxruntime && pip install onnxruntime-gpu"
            )
        require("cuda", "Running on a GPU")
        from unspoof.inference.widening import widened

        providers.insert(0, "CUDAExecutionProvider")
    try:
        source = widened(graph) if device == "cuda" else str(graph)
        session = onnxruntime.InferenceSession(source, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise UnspoofError(f"cannot load {graph}: {str(error).splitlines()[0]}") from error
    if providers[0] not in session.get_providers():
        raise UnspoofError("ONNX Runtime could not start CUDA: check the driver, CUDA and cuDNN")
    return session


class LateSession:
    """Loads its graph at the first run, which spares a short job a tenth of a second."""

    def __init__(self, graph: Path, threads: int, device: Device, **axes: int) -> None:
        self._graph, self._stamp, self._lock = graph, _stamp(graph), Lock()
        self._open = cache(partial(self._checked, threads, device, **axes))

    def run(self, outputs: list[str], inputs: dict[str, Any]) -> Any:
        with self._lock:
            session = self._open()
        return session.run(outputs, inputs)

    def _checked(self, threads: int, device: Device, **axes: int) -> Any:
        if _stamp(self._graph) != self._stamp:
            raise UnspoofError(
                f"{self._graph} has changed since the model was opened: open it again"
            )
        return open_session(self._graph, threads, device, **axes)


def _stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else None
