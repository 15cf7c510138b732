"""Runs one value's cell, now or ahead of time."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import count

from orchestrator.execution.compiling import FailedBuild
from orchestrator.execution.context import Listener, RunContext
from orchestrator.execution.executor import Executor
from orchestrator.execution.plan import Job
from orchestrator.matrix.model import make_cell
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
        self._context, self._record, self._store = context, record, store
        self._numbers = count(1)
        self._pool = ThreadPoolExecutor(MOST_AT_ONCE, "probe")
        self._ahead: dict[str, tuple[Future[Outcome], Cancellation]] = {}
        self._sharing = 1

    def close(self) -> None:
        self.look_ahead("", [])
        self._pool.shutdown()

    def job(self, value: str) -> Job:
        return self._context.planner.job(make_cell({**self._record.axes, self._record.axis: value}))

    def context(self, *, more_runs: int = 0, reuse: bool = True) -> RunContext:
        """One for each attempt, as each has its own log."""
        context = self._context
        options = replace(
            context.options,
            repeat=max(2, more_runs) if more_runs else context.options.repeat,
            scope=self._record.id,
            reuse=reuse and self.reuse,
            uncached=self.uncached,
            match=self._record.match,
        )
        logs = self._store.log_prefix(self._record, f"{next(self._numbers):02}-{uuid.uuid4().hex[:4]}")
        return replace(context, options=options, log_prefix=logs, sharing=self._sharing)

    def stored(self, value: str) -> Outcome | None:
        return self.executor.recall(self.context(), self.job(value)) if self.reuse else None

    def is_ahead(self, value: str) -> bool:
        return value in self._ahead

    def run(self, value: str, keep: Callable[[FailedBuild], None] | None) -> Outcome:
        if begun := self._ahead.pop(value, None):
            with self._context.cancellation.stopping(begun[1].cancel):
                return begun[0].result()
        return self.executor.run_pinned(replace(self.context(), keep=keep), self.job(value))

    def run_again(self, value: str, keep: Callable[[FailedBuild], None] | None = None, more_runs: int = 0) -> Outcome:
        """Now, whatever is stored."""
        context = self.context(more_runs=more_runs, reuse=False)
        return self.executor.run_pinned(replace(context, keep=keep), self.job(value))

    def fail_again(self, value: str) -> FailedBuild | None:
        """For its workspace. The outcome is known already."""
        kept: list[FailedBuild] = []
        self.run_again(value, kept.append)
        return next(iter(kept), None)

    def look_ahead(self, needed: str, likely: Sequence[str]) -> None:
        """Start the values that may be asked for next, and stop those that no longer can be."""
        for value in self._ahead.keys() - {needed, *likely}:
            self._ahead.pop(value)[1].cancel()
        self._sharing = 1 + len(likely)
        for value in (value for value in likely if value not in self._ahead):
            context = replace(self.context(), cancellation=Cancellation(), listener=Listener())
            self._ahead[value] = (
                self._pool.submit(self.executor.run_pinned, context, self.job(value)),
                context.cancellation,
            )
