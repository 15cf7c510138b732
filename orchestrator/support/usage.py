"""Who is using the cache, and when each thing in it was last used."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.support.cache import cache_folder, cache_root
from orchestrator.support.text import legible


class Kind(str, Enum):
    DOWNLOADS = "downloads"
    SOURCES = "sources"
    TOOLCHAINS = "local toolchains"
    OBJECTS = "compiled objects"
    LAYERS = "Docker layers"
    EXPORTS = "exported images"
    VOLUMES = "Docker volumes"
    LEFTOVERS = "dead runs' leftovers"


@dataclass(frozen=True)
class Entry:
    """One thing that cudamatrix made. `remove` says whether it went, and is None for what must stay.

    `used` is None where the size limit does not apply.
    """

    kind: Kind
    size: int
    remove: Callable[[], bool] | None
    used: float | None = None


@dataclass
class Visit:
    """This process's use of the cache."""

    has_built: bool = False


visit = Visit()


@contextmanager
def cache_held(on_wait: Callable[[], object] = lambda: None) -> Iterator[float]:
    """Nothing is freed during the block. It yields the time, by the clock that dates the cache's files."""
    if (shown := legible(str(cache_root()))) != str(cache_root()):  # conda and venv cannot install there
        raise InputError(f"The path of the cache, {shown}, is not UTF-8. Set CUDAMATRIX_CACHE to another folder.")
    with _lock() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock)
        yield os.fstat(lock).st_mtime


@contextmanager
def cache_to_ourselves() -> Iterator[bool]:
    """Yield whether no one holds the cache. If so, new runs wait for the block to end."""
    with _lock() as lock:
        is_alone = False
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        yield is_alone


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


@contextmanager
def _lock() -> Iterator[int]:
    descriptor = os.open(cache_folder("locks") / "in-use", os.O_RDWR | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
