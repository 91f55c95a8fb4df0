"""Turning calls from many threads into batches, which a GPU runs far quicker than single crops."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Lock
from typing import Generic, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MAX_BATCH = 32


class Batcher(Generic[Item, Outcome]):
    """Whatever arrives while one batch runs makes the next. A lone call never waits for company."""

    def __init__(self, work: Callable[[list[Item]], Sequence[Outcome]]) -> None:
        self._work, self._running = work, Lock()
        self._waiting: SimpleQueue[tuple[Item, Future[Outcome]]] = SimpleQueue()

    def __call__(self, item: Item) -> Outcome:
        own: Future[Outcome] = Future()
        self._waiting.put((item, own))
        with self._running:
            while not own.done():
                self._run_batch()
        return own.result()

    def _run_batch(self) -> None:
        batch = [self._waiting.get() for _ in range(min(self._waiting.qsize(), MAX_BATCH))]
        try:
            outcomes = self._work([item for item, _ in batch])
        except BaseException as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                future.set_result(outcome)
