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
from orchestrator.store.bisects import Bisect, BisectStore, Probe
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Cancellation

_MAX_AHEAD = 15


class Prober:
    """Turns a value into a `CellRequest`, and runs it. The bisect's policies set its public fields."""

    def __init__(self, context: RunContext, executor: Executor, record: Bisect, store: BisectStore) -> None:
        self.context, self._record, self._store = context, record, store
        self.executor = executor
        self.reuse = True  # whether a stored result may answer
        self.uncached: tuple[str, ...] = ()  # names of the sources to compile without the compiler cache
        self.sharing = 1  # how many probes share the host's cores
        self._numbers = count(1)

    def job(self, value: str) -> Job:
        return self.context.planner.job(make_cell({**self._record.axes, self._record.axis: value}))

    def request(self, value: str, *, more_runs: int = 0, again: bool = False, keep: bool = False) -> CellRequest:
        """A request with a log of its own. With `again` no stored result answers, and `keep` keeps a failed build."""
        return CellRequest(
            self.job(value),
            command_id=self._record.id,
            log_prefix=self._store.log_prefix(self._record, f"{next(self._numbers):02}-{uuid.uuid4().hex[:4]}"),
            repeat=max(2, more_runs) if more_runs else self.context.options.repeat,
            reuse=self.reuse and not again,
            resumable=True,
            uncached=self.uncached,
            watch_for=self._record.match,
            keep_failed_build=keep,
            sharing=self.sharing,
        )

    def stored(self, value: str) -> Outcome | None:
        return self.executor.recall(self.context, self.request(value)) if self.reuse else None

    def run(self, value: str, *, more_runs: int = 0, again: bool = False, keep: bool = False) -> CellResult:
        return self.executor.run_pinned(self.context, self.request(value, more_runs=more_runs, again=again, keep=keep))


class LookAhead:
    """Runs the values that may be asked for next, on cores that would else be idle."""

    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._pool = ThreadPoolExecutor(_MAX_AHEAD, "probe")
        self._started: dict[str, tuple[Future[CellResult], Cancellation]] = {}

    def spare_slots(self, probes: Sequence[Probe]) -> int:
        """How many values to run ahead: by --jobs, or else by the cores that these probes' builds had no use for."""
        compiles = [probe.outcome.compiles.total for probe in probes if probe.outcome.compiles]
        fitting = self._prober.executor.compilers // max(*compiles, 1) if compiles else 1
        slots = self._prober.context.options.jobs or fitting
        return min(slots - 1, _MAX_AHEAD) if slots > 2 else 0  # two probes at once would gain next to nothing

    def start(self, needed: str | None, likely: Sequence[str]) -> None:
        """Start the `likely` values, and stop all others but the one that is `needed` now."""
        prober = self._prober
        for value in self._started.keys() - {needed, *likely}:
            _, cancellation = self._started.pop(value)
            cancellation.cancel()
        prober.sharing = 1 + len(likely)
        for value in likely:
            if value not in self._started:
                context = replace(prober.context, cancellation=Cancellation(), listener=Listener())
                future = self._pool.submit(prober.executor.run_pinned, context, prober.request(value))
                self._started[value] = future, context.cancellation

    def result(self, value: str) -> CellResult | None:
        """Wait for the value's run, if one was started."""
        if value not in self._started:
            return None
        future, cancellation = self._started.pop(value)
        with self._prober.context.cancellation.stopping(cancellation.cancel):
            return future.result()

    def stop(self) -> None:
        self.start(None, [])

    def close(self) -> None:
        self.stop()
        self._pool.shutdown()
