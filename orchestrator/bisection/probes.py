"""Runs one value's cell, now or ahead of time."""

import uuid
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import count

from orchestrator.execution.cell import CellResult
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, Listener, RunContext
from orchestrator.matrix.model import make_cell
from orchestrator.scheduling.executor import Executor
from orchestrator.store.bisects import Bisect, BisectStore
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Cancellation

MOST_AT_ONCE = 15


class Prober:
    """Sources with the names in `uncached` are compiled without the cache. Without `reuse`, every value is run."""

    def __init__(self, context: RunContext, executor: Executor, record: Bisect, store: BisectStore) -> None:
        self.uncached: tuple[str, ...] = ()
        self.reuse = True
        self.executor = executor
        self.context, self._record, self._store = context, record, store
        self._numbers = count(1)
        self._pool = ThreadPoolExecutor(MOST_AT_ONCE, "probe")
        self._ahead: dict[str, tuple[Future[CellResult], Cancellation]] = {}
        self._sharing = 1

    def close(self) -> None:
        self.look_ahead("", [])
        self._pool.shutdown()

    def job(self, value: str) -> Job:
        return self.context.planner.job(make_cell({**self._record.axes, self._record.axis: value}))

    def request(self, value: str, *, more_runs: int = 0, reuse: bool = True, keep: bool = False) -> CellRequest:
        """A new request for the value's cell. Each attempt needs one, as each has its own log."""
        return CellRequest(
            self.job(value),
            command_id=self._record.id,
            log_prefix=self._store.log_prefix(self._record, f"{next(self._numbers):02}-{uuid.uuid4().hex[:4]}"),
            repeat=max(2, more_runs) if more_runs else self.context.options.repeat,
            reuse=reuse and self.reuse,
            resumable=True,
            uncached=self.uncached,
            watch_for=self._record.match,
            keep_failed_build=keep,
            sharing=self._sharing,
        )

    def stored(self, value: str) -> Outcome | None:
        return self.executor.recall(self.context, self.request(value)) if self.reuse else None

    def is_ahead(self, value: str) -> bool:
        return value in self._ahead

    def run(self, value: str) -> CellResult:
        if begun := self._ahead.pop(value, None):
            with self.context.cancellation.stopping(begun[1].cancel):
                return begun[0].result()
        return self.executor.run_pinned(self.context, self.request(value, keep=True))

    def run_again(self, value: str, more_runs: int = 0, *, keep: bool = False) -> CellResult:
        """Runs the value now, whatever is stored."""
        return self.executor.run_pinned(self.context, self.request(value, more_runs=more_runs, reuse=False, keep=keep))

    def look_ahead(self, needed: str, likely: Sequence[str]) -> None:
        """Start the values that may be asked for next, and stop those that no longer can be."""
        for value in self._ahead.keys() - {needed, *likely}:
            self._ahead.pop(value)[1].cancel()
        self._sharing = 1 + len(likely)
        for value in (value for value in likely if value not in self._ahead):
            context = replace(self.context, cancellation=Cancellation(), listener=Listener())
            self._ahead[value] = (
                self._pool.submit(self.executor.run_pinned, context, self.request(value)),
                context.cancellation,
            )
