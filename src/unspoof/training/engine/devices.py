"""Where a run computes, in what precision, and with how many loader processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from unspoof.errors import UnspoofError
from unspoof.parallel import usable_cores
from unspoof.training.config import RunConfig


def compute_device(config: RunConfig) -> torch.device:
    if config.accelerator == "cuda" and not torch.cuda.is_available():
        raise UnspoofError("accelerator=cuda, but PyTorch sees no CUDA device")
    if config.accelerator == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def loader_workers(config: RunConfig, device: torch.device) -> int:
    if config.workers is not None:
        return config.workers
    # On a processor the step needs most of the cores; beside a GPU the loader does.
    spare = usable_cores() // config.devices
    return max(spare // 4 if device.type == "cpu" else min(spare - 1, 16), 1)


@contextmanager
def leaving_cores(workers: int) -> Iterator[None]:
    """Keep PyTorch off the cores of a busy loader: a thread that must share stalls the others."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(min(threads, usable_cores() - workers), 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def precision(config: RunConfig, device: torch.device) -> Any:
    if device.type == "cuda":
        half = config.precision == "fp16" or (
            config.precision == "auto" and not torch.cuda.is_bf16_supported(False)
        )
        return "32-true" if config.precision == "fp32" else "16-mixed" if half else "bf16-mixed"
    # fp16 is for CUDA only, and bf16 pays only where the processor has it.
    native = config.precision == "auto" and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native or config.precision == "bf16" else "32-true"
