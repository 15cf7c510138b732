"""The cache folder, and locks in it that hold across threads and processes."""

import fcntl
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from orchestrator.errors import InputError
from orchestrator.support.activity import Activity
from orchestrator.support.files import read_cached_json, remove_tree, write_json
from orchestrator.support.hashing import digest
from orchestrator.support.owner import is_dead, this_process
from orchestrator.support.text import legible


def cache_root() -> Path:
    return Path(os.environ.get("CUDAMATRIX_CACHE") or user_cache_path("cudamatrix")).expanduser().resolve()


def cache_folder(*parts: str) -> Path:
    folder = cache_root().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def locked(name: str, activity: Activity, waiting_for: str = "") -> AbstractContextManager[object]:
    """Hold the lock of this name. Waiting for it can be cancelled."""
    return locked_any([name], activity, waiting_for)


@contextmanager
def locked_any(names: Sequence[str], activity: Activity, waiting_for: str = "") -> Iterator[int]:
    """Hold the first of these locks to come free, and yield its index."""
    locks = [FileLock(cache_folder("locks") / digest(name)[:32]) for name in names]
    while True:
        for index, lock in enumerate(locks):
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            try:
                yield index
            finally:
                lock.release()
            return
        if waiting_for:
            activity.progress(f"waiting for {waiting_for}")
        activity.cancellation.sleep(0.05)


@contextmanager
def locked_if_free(name: str) -> Iterator[bool]:
    """Yield whether the lock is now held, without waiting for it."""
    lock = FileLock(cache_folder("locks") / digest(name)[:32], thread_local=False)
    with suppress(Timeout):
        lock.acquire(blocking=False)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def cache_identity() -> str:
    """Tells this cache from any other, an earlier one at the same path included."""
    return persistent_token("identity", 16)


def persistent_token(name: str, digits: int) -> str:
    """Random hex digits that stay with this cache. A file of that name that holds anything else is left as it is."""
    usual, spare = cache_folder() / f"{name}.json", cache_folder("locks") / f"cudamatrix-{name}.json"
    with locked(name, Activity()):
        for token in map(read_cached_json, (spare, usual)):
            if isinstance(token, str) and re.fullmatch(f"[0-9a-f]{{{digits}}}", token):
                return token
        write_json(spare if os.path.lexists(usual) else usual, token := secrets.token_hex(digits // 2))
    return token


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder beside the cache, so that files can be linked into it. It is named for its owner."""
    folder = Path(tempfile.mkdtemp(prefix=f"{this_process()}_", dir=cache_folder("scratch")))
    try:
        yield folder
    finally:
        remove_tree(folder)


def abandoned_scratch_folders() -> list[Path]:
    return [folder for folder in cache_folder("scratch").iterdir() if is_dead(folder.name.partition("_")[0])]


# MERGED Who is using the cache, and when each thing in it was last used.
class CacheKind(str, Enum):
    DOWNLOADS = "downloads"
    SOURCES = "sources"
    TOOLCHAINS = "local toolchains"
    OBJECTS = "compiled objects"
    LAYERS = "Docker layers"
    EXPORTS = "exported images"
    VOLUMES = "Docker volumes"
    LEFTOVERS = "dead runs' leftovers"


@dataclass(frozen=True)
class CacheEntry:
    """One thing that cudamatrix made. `remove` says whether it went, and is None for what must stay.

    `used` is None where the size limit does not apply.
    """

    kind: CacheKind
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
def cache_held_exclusively() -> Iterator[bool]:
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
