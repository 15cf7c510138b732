"""What long work is handed: somewhere to write, a way to show progress, and a way to be stopped."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, SupportsIndex

from rich.filesize import decimal

from orchestrator.errors import InfrastructureError, Interrupted

MAX_CAPTURED_BYTES = 32_000_000

# Set when a library has left threads that would crash Python's own shutdown.
has_stuck_threads = threading.Event()


class Cancellation:
    """The request to stop a run, shared by its threads. Blocking work registers the action that unblocks it."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._actions: dict[object, Callable[[], object]] = {}

    def cancel(self) -> None:
        with self._lock:
            self._event.set()
            actions = list(self._actions.values())
        for action in actions:
            with suppress(Exception):  # one dead container must not keep the others alive
                action()

    @property
    def is_cancelled(self) -> bool:
        return self._event.is_set()

    def check(self) -> None:
        if self._event.is_set():
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.check()

    @contextmanager
    def stopping(self, action: Callable[[], object]) -> Iterator[None]:
        """Call `action` if the run is cancelled inside the block, which then raises `Interrupted` however it ends."""
        token = object()
        with self._lock:
            self.check()
            self._actions[token] = action
        try:
            yield
        finally:
            with self._lock:
                del self._actions[token]
            self.check()


def _ignore(_: object) -> None:
    pass


@dataclass(frozen=True)
class Activity:
    """The log, the progress line and the cancellation of one piece of work."""

    write: Callable[[bytes], object] = _ignore
    progress: Callable[[str], object] = _ignore
    cancellation: Cancellation = field(default_factory=Cancellation)

    def note(self, text: str) -> None:
        """Add a line of our own to the log."""
        self.write(f"==> {text}\n".encode(errors="replace"))

    def chunks(self, file: IO[bytes]) -> Iterator[bytes]:
        """The rest of a file, in pieces between which the work can be cancelled."""
        while chunk := file.read(1 << 18):
            self.cancellation.check()
            yield chunk


class BoundedBuffer(bytearray):
    """Captured output of a cell's program. Too much is an error, since a part of it could give a wrong verdict."""

    def extend(self, chunk: Iterable[SupportsIndex], /) -> None:
        super().extend(chunk)
        if len(self) > MAX_CAPTURED_BYTES:
            raise InfrastructureError(
                f"A program that was asked about the cell printed over {decimal(MAX_CAPTURED_BYTES)}.",
                hint="Check that the cell's python, compilers and nvidia-smi print no more than they are asked for.",
            )


@contextmanager
def thread_pool(count: int, cancellation: Cancellation) -> Iterator[ThreadPoolExecutor]:
    """Threads that Ctrl-C, or any fault in the block, reaches as a cancellation. Their clean-up is waited for."""
    with ThreadPoolExecutor(count, "worker") as pool:
        try:
            yield pool
        except BaseException:
            cancellation.cancel()
            raise


@contextmanager
def deadline(seconds: float | None, action: Callable[[], object]) -> Iterator[threading.Event]:
    """Call `action` if the block outlasts `seconds`. The event says whether it did."""
    expired = threading.Event()
    if not seconds:
        yield expired
        return

    def expire() -> None:
        expired.set()
        with suppress(Exception):  # what it stops may have just ended
            action()

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
    timer.daemon = True
    timer.start()
    try:
        yield expired
    finally:
        timer.cancel()
