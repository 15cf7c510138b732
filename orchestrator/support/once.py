"""Work that many threads ask for and one does."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from orchestrator.errors import HostLost, InfrastructureError

T = TypeVar("T")

# Long enough that waiting cells share one failure, and short enough that a long run outlives an outage.
_FAILURE_SECONDS = 30


class Once(Generic[T]):
    """A thread-safe memo by key. It also remembers an infrastructure error for a short time."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, T] = {}
        self._failures: dict[Hashable, tuple[float, InfrastructureError]] = {}

    def is_busy(self, key: Hashable) -> bool:
        return key in self._locks and self._locks[key].locked()

    def get(self, key: Hashable, work: Callable[[], T], still_good: Callable[[T], bool] = lambda _: True) -> T:
        with self._guard:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if key in self._values and still_good(self._values[key]):
                return self._values[key]
            if key in self._failures:
                expiry, failure = self._failures[key]
                if time.monotonic() < expiry:
                    raise failure.with_traceback(None)
            try:
                self._values[key] = work()
            except HostLost:
                raise
            except InfrastructureError as error:
                self._failures[key] = (time.monotonic() + _FAILURE_SECONDS, error)
                raise
            return self._values[key]
