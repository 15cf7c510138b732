"""Runs one value's cell, now or ahead of time."""

import uuid
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count

from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, Listener, RunContext
from orchestrator.matrix.model import make_cell
from orchestrator.scheduling.executor import Executor
from orchestrator.store.bisects import Bisect, BisectStore, Probe
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Cancellation

_MAX_AHEAD = 15
_MAX_REPLAYS_AHEAD = 3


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

    def request(self, value: str, *, more_runs: int = 0, again: bool = False, replay: str | None = None) -> CellRequest:
        """A request with a log of its own. With `again` no stored result answers."""
        return CellRequest(
            self.job(value),
            command_id=self._record.id,
            log_prefix=self._store.log_prefix(self._record, f"{next(self._numbers):02}-{uuid.uuid4().hex[:4]}"),
            repeat=max(2, more_runs) if more_runs else self.context.options.repeat,
            reuse=self.reuse and not again,
            is_a_lead=value == self._record.bad,  # it only says what to hunt
            resumable=True,
            uncached=() if replay else self.uncached,
            watch_for=self._record.match,
            replay=replay,
            sharing=self.sharing,
        )

    def run(self, request: CellRequest, context: RunContext | None = None) -> Outcome:
        return self.executor.run_pinned(context or self.context, request).outcome


class LookAhead:
    """Runs the values that may be asked for next, on cores that would else be idle."""

    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._pool = ThreadPoolExecutor(_MAX_AHEAD, "probe")
        self._started: dict[str, tuple[Future[Outcome], Cancellation]] = {}
        self._cancelled: list[Future[Outcome]] = []
        self._sides: set[str] = set()  # the values of `start_sides`

    def spare_slots(self, probes: Sequence[Probe]) -> int:
        """How many values to run ahead: by --jobs, or else by the cores that these probes' builds had no use for."""
        compiles = [probe.outcome.compiles.total for probe in probes if probe.outcome.compiles]
        fitting = self._prober.executor.compilers // max(*compiles, 1) if compiles else 1
        slots = self._prober.context.options.jobs or fitting
        return min(slots - 1, _MAX_AHEAD) if slots > 2 else 0  # two probes at once would gain next to nothing

    def spare_replays(self) -> int:
        """How many replays to run ahead. Each needs one core."""
        prober = self._prober
        return min((prober.context.options.jobs or prober.executor.compilers) - 1, _MAX_REPLAYS_AHEAD)

    def start(self, needed: str | None, likely: Sequence[str], replay: str | None = None) -> None:
        """Start the `likely` values, and stop all others but the one that is `needed` now."""
        prober = self._prober
        wanted, self._sides = {needed, *likely} - self._sides, set()
        for value in self._started.keys() - wanted:
            future, cancellation = self._started.pop(value)
            cancellation.cancel()
            self._cancelled.append(future)
        prober.sharing = 1 + len(likely)
        for value in likely:
            if value not in self._started:
                self._submit(value, prober.request(value, replay=replay))

    def start_sides(self, good: str, failing: str | None, failing_file: str | None, error: str) -> None:
        """Build the sides of an answer whole, unless they are under way. Whatever else was started is stopped.

        A build may be slow to reach the failing file, so a replay starts on it at once, and hands over the result.
        That compile ends as soon as it prints the `error`.
        """
        if good in self._sides:
            return
        self.stop()
        for sharing, value in enumerate(filter(None, (good, failing)), 1):  # the good side has more to do
            twins = uuid.uuid4().hex
            whole = replace(self._prober.request(value, again=True), twins=twins, stop_at=error, sharing=sharing)
            replay = self._prober.request(value, again=True, replay=failing_file)
            self._submit(value, whole)
            self._submit(twins, replace(replay, uncached=whole.uncached, twins=twins, stop_at=error))
            self._sides.add(value)

    def add_replays(self, values: Sequence[str], failing_file: str | None) -> None:
        """Replay the first of these values on the spare cores, beside what is under way."""
        for value in values[: self.spare_replays()]:
            if value not in self._started:
                self._submit(value, self._prober.request(value, replay=failing_file))

    def result(self, value: str) -> Outcome | None:
        """Wait for the value's run, if one was started."""
        if value not in self._started:
            return None
        future, cancellation = self._started.pop(value)
        with self._prober.context.cancellation.stopping(cancellation.cancel):
            return future.result()

    def stop(self) -> None:
        """Stop all, and wait for that: on the local runtime, a build finds its objects only in the first workspace."""
        self.start(None, [])
        wait(self._cancelled)
        self._cancelled = []

    def close(self) -> None:
        self.stop()
        self._pool.shutdown()

    def _submit(self, value: str, request: CellRequest) -> None:
        context = replace(self._prober.context, cancellation=Cancellation(), listener=Listener())
        self._started[value] = self._pool.submit(self._prober.run, request, context), context.cancellation
