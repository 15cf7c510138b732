"""The cache folder, and locks in it that hold across threads and processes."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from orchestrator.support.activity import Activity
from orchestrator.support.files import read_cached_json, remove_tree, write_json
from orchestrator.support.hashing import digest
from orchestrator.support.owner import is_dead, this_process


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
    return lasting_token("identity", 16)


def lasting_token(name: str, digits: int) -> str:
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
