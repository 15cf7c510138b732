"""Carries the progress of remote cells to the coordinator's screen. Nothing depends on its arriving."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.execution.request import Listener
from orchestrator.matrix.model import Cell
from orchestrator.scheduling.ray.client import on, this_node

_PAUSE_SECONDS = 0.5


class _Board:
    """An actor on the coordinator's node that holds each cell's newest progress."""

    def __init__(self) -> None:
        self._news: dict[str, tuple[str, str]] = {}

    def post(self, cell_id: str, stage: str, detail: str) -> None:
        self._news[cell_id] = stage, detail

    def take(self) -> dict[str, tuple[str, str]]:
        news, self._news = self._news, {}
        return news


class ProgressSender(Listener):
    """Posts a cell's progress from its node."""

    def __init__(self, board: Any) -> None:
        self._board, self._stage, self._last = board, "", 0.0

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        if stage != self._stage or time.monotonic() - self._last > _PAUSE_SECONDS:
            self._stage, self._last = stage, time.monotonic()
            self._board.post.remote(cell.id, stage, detail)


class ProgressReader:
    """Passes the posted progress to the coordinator's listeners."""

    def __init__(self) -> None:
        self.board: Any = ray.remote(_Board).options(num_cpus=0, **on([this_node()])).remote()
        self._followed: dict[str, tuple[Cell, Listener]] = {}
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    @contextmanager
    def following(self, cell: Cell, listener: Listener) -> Iterator[None]:
        self._followed[cell.id] = cell, listener
        try:
            yield
        finally:
            with self._lock:
                self._followed.pop(cell.id, None)

    def close(self) -> None:
        """Ends the actor and the thread. Call it only while Ray's head answers."""
        self._closed.set()
        ray.kill(self.board)
        self._thread.join(5)

    def _relay(self) -> None:
        with suppress(RayError):
            while not self._closed.wait(_PAUSE_SECONDS):
                news = ray.get(self.board.take.remote())
                with self._lock:
                    for cell, listener in (self._followed[each] for each in news if each in self._followed):
                        listener.working(cell, *news[cell.id])
