"""Counting cores, and ordered work on them that holds only a few items at a time."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    """The cores that this process may run on, within any container's CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(math.ceil(min(cores, cpu_quota())), 1)


def default_threads() -> int:
    """For one check. Past four, a network's layers are too short to share out."""
    return min(usable_cores(), 4)


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The lowest quota, in cores, of this process's control groups and their parents."""
    quotas = [math.inf]
    for line in _words(root / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        own = Path(group.lstrip("/"))
        for parent in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / parent
            names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")  # Versions 2 and 1.
            numbers = [word for name in names for word in _words(folder / name)]
            if len(numbers) == 2 and numbers[0].isdigit():
                quotas.append(int(numbers[0]) / int(numbers[1]))
    return min(quotas)


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []


def ordered_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], workers: int
) -> Iterator[Outcome]:
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(*cached: Callable[[], object]) -> Iterator[None]:
    """Fill these caches on another thread during the block. A failure recurs at the next call."""

    def fill() -> None:
        with suppress(Exception):
            for work in cached:
                work()

    # A thread costs a twentieth of a millisecond, and a kept one would not survive a fork.
    (thread := Thread(target=fill)).start()
    try:
        yield
    finally:
        thread.join()
