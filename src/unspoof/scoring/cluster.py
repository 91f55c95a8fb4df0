"""The same scoring, spread over a Ray cluster. Every node must see the photos and the model."""

import json
import logging
import math
import os
import pickle
import site
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from unspoof.data.manifest import Sample
from unspoof.errors import UnspoofError
from unspoof.inference.predictor import Predictor
from unspoof.inference.spec import SHIPPED_NAMES
from unspoof.parallel import usable_cores
from unspoof.scoring.job import Answer, Job

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "ORT_DISABLE_TELEMETRY": "1"}
_MIN_BLOCK = 16
_MAX_BLOCKS = 5000
_MAX_RETRIES = 3


def score_on_ray(
    job: Job, samples: Sequence[Sample], todo: Sequence[int], address: str
) -> Iterator[tuple[int, list[Answer]]]:
    """Each row's answers as they arrive. Ray runs a block again if its worker dies."""
    if job.model not in SHIPPED_NAMES:
        job = replace(job, model=os.path.abspath(job.model))
    size = max(math.ceil(len(todo) / _MAX_BLOCKS), _MIN_BLOCK)
    blocks = [
        {"rows": pickle.dumps([(index, samples[index]) for index in todo[start : start + size]])}
        for start in range(0, len(todo), size)
    ]
    with _connected(address) as ray:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        scored = ray.data.from_items(blocks, override_num_blocks=len(blocks)).map(
            _score_block,
            fn_args=(job,),
            num_cpus=1,
            num_gpus=0.25 * (job.device == "cuda"),
            max_calls=0,  # With a GPU, Ray would otherwise start a new worker for each block.
            max_retries=_MAX_RETRIES,
        )
        for block in scored.iter_rows():
            yield from json.loads(block["answers"])


@lru_cache(maxsize=1)
def _predictor(job: Job) -> Predictor:
    return job.predictor(job.device)


def _score_block(block: dict[str, bytes], job: Job) -> dict[str, str]:
    rows = pickle.loads(block["rows"])
    answers = [(index, job.answers(_predictor(job), sample)) for index, sample in rows]
    return {"answers": json.dumps(answers)}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    local = address == "local"
    with tempfile.TemporaryDirectory(prefix="unspoof-ray-") as home:
        with _environment(_QUIET | (_local_environment(Path(home)) if local else {})):
            import ray
            import ray.data

            options = {"include_dashboard": False, "num_cpus": usable_cores()} if local else {}
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
            except (ConnectionError, ValueError) as error:
                raise UnspoofError(f"cannot reach Ray at {address}: {error}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


def _local_environment(home: Path) -> dict[str, str]:
    # Even with usage statistics off, a new cluster asks cloud metadata addresses where it is
    # running, unless it finds this file in its home folder.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback only.
    }


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
