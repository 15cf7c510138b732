"""Lets one more cell get its source and environment ready than may run steps."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.support.activity import Cancellation


class SlotGate:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._begun: list[str] = []
        self._running: set[str] = set()
        self._change = threading.Condition()

    @contextmanager
    def in_line(self, cell_id: str) -> Iterator[None]:
        with self._change:
            self._begun.append(cell_id)
        try:
            yield
        finally:
            with self._change:
                self._begun.remove(cell_id)
                self._running.discard(cell_id)
                self._change.notify_all()

    def wait(self, cell_id: str, cancellation: Cancellation) -> None:
        """Until a slot is free, and no cell that is further ahead needs it."""
        with self._change:
            while len(self._running.union(self._begun[: self._begun.index(cell_id)])) >= self._slots:
                cancellation.check()
                self._change.wait(0.2)
            self._running.add(cell_id)
