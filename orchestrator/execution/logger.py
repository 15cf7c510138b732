"""Follows one cell through its stages: its log, its times, and its progress on the screen."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.store.log_search import SearchTerm
from orchestrator.store.logs import CellLog
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity


class CellLogger:
    """The log and the stopwatch of one cell. Work that is handed `activity` writes to this log."""

    def __init__(self, context: RunContext, request: CellRequest) -> None:
        self.log_name = f"{request.log_prefix}{request.job.cell.id}.log"
        path, masked = context.results.folder / self.log_name, context.secrets.masked
        self.log = CellLog(path, masked, context.options.log_limit, _search_terms(context, request))
        self.activity = Activity(self.log.write, self._progress, context.cancellation)
        self.stage = "source"
        self._cell, self._listener = request.job.cell, context.listener
        self._seconds: dict[str, float] = defaultdict(float)
        self._since = time.monotonic()

    def enter(self, stage: str) -> None:
        self.activity.cancellation.check()
        self._add_time()
        self.stage = stage
        self._progress("")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock while the cell waits for a slot."""
        self._add_time()
        self._progress("ready")
        yield
        self._since = time.monotonic()

    def timings(self) -> dict[str, float]:
        self._add_time()
        return {stage: round(seconds, 2) for stage, seconds in self._seconds.items()}

    def stamp(self, outcome: Outcome) -> Outcome:
        """The outcome with the times so far, and with the log if anything was written."""
        timings = self.timings()
        log = self.log_name if self.log.path.exists() else None
        return replace(outcome, timings=timings, seconds=round(sum(timings.values()), 2), log=log)

    def _add_time(self) -> None:
        now = time.monotonic()
        self._seconds[self.stage] += now - self._since
        self._since = now

    def _progress(self, detail: str) -> None:
        self._listener.working(self._cell, self.stage, self.log.redactor.text(detail) if detail else "")


def _search_terms(context: RunContext, request: CellRequest) -> list[SearchTerm]:
    """What will be looked for in the log."""
    known = context.matrix.known_failure_for(request.job.cell)
    terms = (known and known.log_contains, request.watch_for and re.compile(request.watch_for))
    return [term for term in terms if term]
