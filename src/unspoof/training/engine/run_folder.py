"""The run folder: its saved settings, and work that a resumed run need not repeat."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import torch.distributed

from unspoof.data.manifest import Sample
from unspoof.data.splits import count_samples
from unspoof.errors import UnspoofError
from unspoof.file_names import CONFIG_FILE, DATA_FILE
from unspoof.files import atomic
from unspoof.training.config import RunConfig

# These may change between a kill and a resume.
_MACHINE_KEYS = ("accelerator", "precision", "workers", "checkpoint_seconds")


def open_run(folder: Path, config: RunConfig, samples: Sequence[Sample]) -> None:
    """Start a run folder, or make sure that the one there is this same run."""
    digest = hashlib.sha256()
    for s in samples:
        digest.update(ascii((os.path.basename(s.path), s.label, s.split, s.box)).encode())
    settings = config.model_dump(mode="json")
    data = {"fingerprint": digest.hexdigest(), "counts": count_samples(samples)}
    if (folder / CONFIG_FILE).exists():
        # A setting that the saved run lacks was at its default there.
        saved = {name: field.default for name, field in type(config).model_fields.items()}
        saved |= json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8"))
        changed = [k for k in settings if saved[k] != settings[k] and k not in _MACHINE_KEYS]
        if json.loads((folder / DATA_FILE).read_text(encoding="utf-8")) != data:
            changed.append("data")
        if changed:
            raise UnspoofError(
                f"{folder} holds a run with different {', '.join(changed)}: "
                "repeat its settings to resume it, or choose another folder"
            )
        return
    # Another process of this run may be writing the same two files just now.
    if {path.name for path in folder.glob("[!.]*")} - {DATA_FILE, CONFIG_FILE}:
        raise UnspoofError(f"{folder} is not empty and is not a run: choose another folder")
    for name, content in ((DATA_FILE, data), (CONFIG_FILE, settings)):
        with atomic(folder / name) as scratch:
            scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def make_once(file: Path, make: Callable[[], object]) -> None:
    """Have `make` write `file` unless it is there. Among several processes, the others wait."""
    together = torch.distributed.is_available() and torch.distributed.is_initialized()
    if not file.exists() and (not together or torch.distributed.get_rank() == 0):
        make()
    if together:
        torch.distributed.barrier()
