"""Writing files so that a crash leaves no half of one, and two runs cannot mix theirs."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unspoof.errors import UnspoofError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` when the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield scratch
        try:
            scratch.replace(target)
        except PermissionError:
            raise UnspoofError(
                f"cannot replace {target}: close it if another program has it open, and repeat"
            ) from None
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


@contextmanager
def exclusive(target: Path) -> Iterator[None]:
    """Be the only run that writes `target`. The system drops the lock of a killed run."""
    from filelock import FileLock, Timeout

    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    file = target.with_name(f".{target.name}.lock")
    try:
        held = FileLock(file, blocking=False).acquire()
    except Timeout:
        raise UnspoofError(
            f"another run is writing {target}: wait, or choose another name"
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release instead.
                file.unlink()
