"""The service's settings."""

import os
from dataclasses import dataclass

from unspoof.inference.predictor import Faces
from unspoof.inference.runtime import Device

KEY_VARIABLE = "UNSPOOF_API_KEY"


@dataclass(frozen=True)
class Settings:
    model: str = "default"
    workers: int = 1
    max_upload_bytes: int = 200_000_000
    max_memory_bytes: int = 1_500_000_000  # For one worker.
    max_requests: int = 40  # In one worker, uploading, waiting or being checked.
    stall_seconds: float = 10  # An upload may pause this long, plus its size at `min_speed`.
    min_speed: float = 20_000  # Bytes a second.
    faces: Faces = "all"
    threshold: float | None = None
    target_apcer: float | None = None
    target_bpcer: float | None = None
    device: Device = "cpu"
    allow_origins: tuple[str, ...] = ()
    public_url: str | None = None
    store: str | None = None
    max_sessions: int = 1000
    session_seconds: float = 180
    max_frames: int = 2000  # In one session.


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()
