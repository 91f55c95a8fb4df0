"""Progress lines for long loops."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

log = logging.getLogger(__name__)


def logged(items: Iterable[Item], total: int, what: str, seconds: float = 10) -> Iterator[Item]:
    """Pass items through, logging how far along they are every few seconds."""
    started = said = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - said >= seconds and done < total:
            left = (now - started) / done * (total - done)
            log.info("%s: %d of %d, %d:%02d left", what, done, total, *divmod(round(left), 60))
            said = now
