"""The run folder: its saved settings, and work that a resumed run need not repeat."""

import hashlib
import json
import logging
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch.distributed

from unspoof.data.manifest import Sample, read_manifest, write_manifest
from unspoof.data.splits import count_samples
from unspoof.errors import UnspoofError
from unspoof.file_names import (
    CONFIG_FILE,
    DATA_FILE,
    DEV_SCORES_FILE,
    FINDER_FILE,
    GRAPH_FILE,
    LANDMARKS_FILE,
    SPEC_FILE,
    STATISTICS_FILE,
    TEST_SCORES_FILE,
    WEIGHTS_FILE,
)
from unspoof.files import atomic, exclusive
from unspoof.inference.spec import find_model, model_digest
from unspoof.parallel import ordered_map, usable_cores
from unspoof.progress import logged
from unspoof.training.config import FinderConfig, RunConfig, TrainConfig, upgraded
from unspoof.training.models.backbones import weights_file

# These may change between a kill and a resume. A target is only read by the export.
_MACHINE_KEYS = ("accelerator", "precision", "workers", "checkpoint_seconds", "tensorboard")
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID")
_EXPORT_KEYS = ("target_apcer", "target_bpcer")

log = logging.getLogger(__name__)


def is_first_process() -> bool:
    return all(os.environ.get(name, "0") == "0" for name in _RANK_VARIABLES)


@contextmanager
def open_run(
    folder: Path, config: RunConfig, samples: Sequence[Sample], others: Sequence[Sample] = ()
) -> Iterator[None]:
    """Start a run folder, or make sure that the one there is this same run, and hold it.

    `others` are rows from outside the manifest that the run learns from.
    """
    if not is_first_process():
        yield
        return
    with exclusive(folder):
        settings, data = config.model_dump(mode="json"), _describe_data(config, samples, others)
        files = {path.name for path in folder.glob("[!.]*")}
        # A run that stopped before it learned anything, as on a bad backbone, may start afresh.
        unbegun = files <= {DATA_FILE, CONFIG_FILE} and DATA_FILE in files
        if files and not (unbegun and "fingerprint" in _read(folder / DATA_FILE)):
            if CONFIG_FILE not in files:
                raise UnspoofError(f"{folder} is not empty and is not a run: choose another folder")
            _continue(folder, config, data)
        if not (folder / SPEC_FILE).exists():
            for name, content in ((DATA_FILE, data), (CONFIG_FILE, settings)):
                with atomic(folder / name) as scratch:
                    scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
        yield


def _read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        raise UnspoofError(f"{file.parent} is not a run: choose another folder") from None


def _continue(folder: Path, config: RunConfig, data: dict[str, Any]) -> None:
    """Accept the saved run's own settings, or those with more epochs."""
    # A setting that the saved run lacks was at its default there.
    saved = {name: field.default for name, field in type(config).model_fields.items()}
    saved |= upgraded(_read(folder / CONFIG_FILE))
    longer = config.epochs > saved["epochs"]
    free = _MACHINE_KEYS + ("epochs",) * longer
    free += _EXPORT_KEYS * (longer or not (folder / SPEC_FILE).exists())
    settings = config.model_dump(mode="json")
    changed = [key for key in settings if saved[key] != settings[key] and key not in free]
    if any(data.get(key) != value for key, value in _read(folder / DATA_FILE).items()):
        changed.append("data")
    if changed:
        raise UnspoofError(
            f"{folder} holds a run with different {', '.join(changed)}: repeat its settings to "
            f"resume it (--config {folder / CONFIG_FILE}), or choose another folder"
        )
    if longer:
        _set_aside(folder, config, folder / f"epochs{saved['epochs']}")


def _set_aside(folder: Path, config: RunConfig, earlier: Path) -> None:
    """Move what the shorter run ended with, where it is still a model."""
    names: tuple[str, ...] = (WEIGHTS_FILE,)
    if isinstance(config, TrainConfig):
        names = (SPEC_FILE, GRAPH_FILE, STATISTICS_FILE, DEV_SCORES_FILE, TEST_SCORES_FILE)
    elif isinstance(config, FinderConfig):
        names = (FINDER_FILE, LANDMARKS_FILE)
    for file in (folder / name for name in names if (folder / name).exists()):
        earlier.mkdir(exist_ok=True)
        if file.suffix == ".csv":  # Its paths are relative to where it is.
            write_manifest(read_manifest(file), earlier / file.name)
            file.unlink()
        else:
            file.rename(earlier / file.name)
    if earlier.exists():
        log.info("the earlier result is now in %s", earlier)


def _describe_data(
    config: RunConfig, samples: Sequence[Sample], others: Sequence[Sample]
) -> dict[str, Any]:
    """`fingerprint` covers the rows, and `contents` every cell and byte that the run reads.

    Neither depends on where the data is, so a run can move to another machine.
    """
    rows, contents = hashlib.sha256(), hashlib.sha256()
    for s in samples:
        rows.update(ascii((os.path.basename(s.path), s.label, s.split, s.box)).encode())
    used = [sample for sample in (*samples, *others) if sample.split != "test"]
    for s in used:
        contents.update(ascii((s.box, s.species, s.subject, s.source, s.clip, s.extra)).encode())
    paths = dict.fromkeys(path for s in used for path in (s.path, s.depth, s.ir) if path)
    paths[str(weights_file(config.weights))] = None
    checksums = ordered_map(_checksum, paths, usable_cores())
    contents.update(ascii(list(logged(checksums, len(paths), "checking the files"))).encode())
    for model in (
        (config.teacher, config.init, config.graph) if isinstance(config, TrainConfig) else ()
    ):
        if model:
            contents.update(model_digest(find_model(model)).encode())
    return {
        "fingerprint": rows.hexdigest(),
        "contents": contents.hexdigest(),
        "counts": count_samples(samples),
    }


def _checksum(path: str) -> int | None:
    return zlib.crc32(Path(path).read_bytes()) if os.path.isfile(path) else None


def make_once(file: Path, make: Callable[[], object]) -> None:
    """Have `make` write `file` unless it is there. Among several processes, the others wait."""
    together = torch.distributed.is_available() and torch.distributed.is_initialized()
    if not file.exists() and (not together or torch.distributed.get_rank() == 0):
        make()
    if together:
        torch.distributed.barrier()
