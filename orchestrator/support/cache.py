"""The cache folder: its scratch space, its locks across threads and processes, and who is using it."""

import fcntl
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from orchestrator.errors import InputError
from orchestrator.support.activity import Activity
from orchestrator.support.files import read_cached_json, remove_tree, write_json
from orchestrator.support.hashing import digest
from orchestrator.support.processes import is_dead, this_process
from orchestrator.support.text import legible


class CacheKind(str, Enum):
    """What a cache entry is, in the words that `clean` shows."""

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
    """One thing that cudamatrix made and may free."""

    kind: CacheKind
    size: int
    remove: Callable[[], bool] | None  # says whether it went; None for what must stay
    used: float | None = None  # None where the size limit does not apply


@dataclass
class _CacheUse:
    """This process's use of the cache. `cache_held` resets it when the first holder arrives."""

    has_built: bool = False  # a runtime has added to the cache, which may now be over its limit
    holders: int = 0
    lock = threading.Lock()


cache_use = _CacheUse()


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
    while True:
        for index, name in enumerate(names):
            with locked_if_free(name) as is_held:
                if is_held:
                    yield index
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
    """A token that tells this cache from any other, an earlier one at the same path included."""
    return persistent_token("identity", 16)


def persistent_token(name: str, digits: int) -> str:
    """Random hex digits that stay with this cache. A file of that name that holds anything else is left as it is."""
    usual = cache_folder() / f"{name}.json"
    spare = cache_folder("locks") / f"cudamatrix-{name}.json"
    with locked(name, Activity()):
        for token in map(read_cached_json, (spare, usual)):
            if isinstance(token, str) and re.fullmatch(f"[0-9a-f]{{{digits}}}", token):
                return token
        token = secrets.token_hex(digits // 2)
        write_json(spare if os.path.lexists(usual) else usual, token)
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


@contextmanager
def cache_held(on_wait: Callable[[], object] = lambda: None) -> Iterator[float]:
    """Keep anything from being freed during the block. Yield the time, by the clock that dates the cache's files."""
    if (shown := legible(str(cache_root()))) != str(cache_root()):  # conda and venv cannot install there
        raise InputError(f"The path of the cache, {shown}, is not UTF-8. Set CUDAMATRIX_CACHE to another folder.")
    with _open_use_lock() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock.fileno())
        with cache_use.lock:
            if not cache_use.holders:
                cache_use.has_built = False
            cache_use.holders += 1
        try:
            yield os.fstat(lock.fileno()).st_mtime
        finally:
            with cache_use.lock:
                cache_use.holders -= 1


@contextmanager
def cache_held_exclusively() -> Iterator[bool]:
    """Yield whether no one holds the cache. If so, new runs wait for the block to end."""
    with _open_use_lock() as lock:
        is_alone = False
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        yield is_alone


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def _open_use_lock() -> IO[bytes]:
    return (cache_folder("locks") / "in-use").open("a+b")
