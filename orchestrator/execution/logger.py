"""Follows one cell through its stages: the log, the times, and what the screen is told."""

import re
import time
from collections import defaultdict

from orchestrator.execution.context import RunContext
from orchestrator.execution.turns import SlotGate
from orchestrator.matrix.model import Cell
from orchestrator.store.log_search import SearchTerm
from orchestrator.store.logs import CellLog
from orchestrator.support.activity import Activity


class CellLogger:
    def __init__(self, context: RunContext, cell: Cell) -> None:
        self.log_name = f"{context.log_prefix}{cell.id}.log"
        self.log = CellLog(
            context.results.folder / self.log_name, context.hidden, context.options.log_limit, _wanted(context, cell)
        )
        self.activity = Activity(self.log.write, self._progress, context.cancellation)
        self.stage = "source"
        self.results = context.results
        self._cell = cell
        self._observer = context.listener
        self._seconds: dict[str, float] = defaultdict(float)
        self._since = time.monotonic()

    def enter(self, stage: str) -> None:
        self.activity.cancellation.check()
        self._account()
        self.stage = stage
        self._progress("")

    def wait_for_turn(self, turns: SlotGate | None) -> None:
        """The wait counts towards no stage."""
        if turns:
            self._account()
            self._progress("ready")
            turns.wait(self._cell.id, self.activity.cancellation)
            self._since = time.monotonic()

    def timings(self) -> dict[str, float]:
        self._account()
        return {stage: round(seconds, 2) for stage, seconds in self._seconds.items()}

    def _account(self) -> None:
        now = time.monotonic()
        self._seconds[self.stage] += now - self._since
        self._since = now

    def _progress(self, detail: str) -> None:
        self._observer.working(self._cell, self.stage, self.log.redactor.text(detail) if detail else "")


def _wanted(context: RunContext, cell: Cell) -> list[SearchTerm]:
    """What will be looked for in the log."""
    known, match = context.matrix.known_failure_for(cell), context.options.match
    return [each for each in (known and known.log_contains, match and re.compile(match)) if each]
