"""The service's settings."""

import os

from pydantic import BaseModel

from unspoof.inference.checker import Checker
from unspoof.inference.runtime import Device

KEY_VARIABLE = "UNSPOOF_API_KEY"


class Settings(BaseModel):
    model: str = "default"
    workers: int = 1
    max_upload_bytes: int = 200_000_000
    max_requests: int = 40  # In one worker, uploading, waiting or being checked.
    stall_seconds: float = 10  # An upload may pause this long, plus its size at `least_speed`.
    least_speed: float = 20_000  # Bytes a second.
    target_apcer: float | None = None
    target_bpcer: float | None = None
    device: Device = "cpu"

    def checker(self, threads: int | None) -> Checker:
        return Checker(
            self.model,
            target_apcer=self.target_apcer,
            target_bpcer=self.target_bpcer,
            threads=threads,
            device=self.device,
        )


def api_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()
