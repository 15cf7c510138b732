"""The executor for hosts that this process drives itself: one, or all those of a hosts file."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from orchestrator.errors import InfrastructureError
from orchestrator.execution.cell import CellResult
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.runtimes.base import Runtime
from orchestrator.scheduling.executor import Executor
from orchestrator.scheduling.placement import Placement, jobs_for_survey, place, survey_gpus
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import HostTrouble, Outcome
from orchestrator.support.activity import Activity, thread_pool


class HostPool(Executor):
    """Runs cells on its workers, through a `Scheduler`. `silent` are the listed hosts that never answered."""

    keeps_builds = True

    def __init__(self, workers: Sequence[Worker], silent: Sequence[HostTrouble] = ()) -> None:
        self._workers, self._silent = workers, tuple(silent)
        self._silent_names = [trouble.host for trouble in silent]
        self._pinned: Worker | None = None
        self._lock = threading.Lock()
        self.runtimes = [worker.runtime for worker in workers]
        first = self.runtimes[0]
        self.compilers = first.host.compilers
        self.description = f"{', '.join(worker.name for worker in workers)}, {first.name} runtime"
        if len(workers) == 1:
            self.description += f" ({first.host.description})"

    def run_all(self, context: RunContext, requests: Sequence[CellRequest]) -> Generator[Outcome, None, None]:
        self._survey(context, [request.job for request in requests])
        with closing(Scheduler(context, self._workers, self._silent_names).run(requests)) as cells:
            yield from (finished.result.outcome for finished in cells)

    def run_pinned(self, context: RunContext, request: CellRequest) -> CellResult:
        self._survey(context, [request.job])
        with closing(Scheduler(context, self._workers, self._silent_names, self._pinned).run([request])) as cells:
            (finished,) = cells
        worker = finished.worker
        with self._lock:
            if worker and worker is not self._pinned and finished.result.outcome.status != "error":
                has_moved = self._fits_pinned(context, request.job)
                self.moves += has_moved
                if has_moved or not self._pinned:
                    self._pinned, self.compilers = worker, worker.runtime.host.compilers
        return finished.result

    def recall(self, context: RunContext, request: CellRequest) -> Outcome | None:
        pinned = self._pinned
        if not (pinned and pinned.is_up and self._fits_pinned(context, request.job)):
            return None
        stored = pinned.recall(context, request)
        return stored.outcome if stored else None

    def runtime_for(self, context: RunContext, job: Job) -> Runtime:
        """The runtime that is most ready for a job, among those that can run it."""
        self._survey(context, [job])
        found = self._place(context, job)
        if not found.hosts:
            raise InfrastructureError(f"{job.cell.label} cannot run here: {found.reason}")
        return max((self.runtimes[index] for index in found.hosts), key=lambda each: each.readiness(job.recipe))

    @property
    def troubles(self) -> tuple[HostTrouble, ...]:
        return (*self._silent, *(worker.trouble for worker in self._workers if worker.trouble))

    def close(self) -> None:
        for runtime in self.runtimes:
            runtime.close()

    def _place(self, context: RunContext, job: Job) -> Placement:
        profiles = [worker.profile for worker in self._workers]
        return place(context.planner.catalog, job, profiles, force=context.options.force)

    def _fits_pinned(self, context: RunContext, job: Job) -> bool:
        found = self._place(context, job)
        return any(self._workers[index] is self._pinned for index in (*found.hosts, *found.spare))

    def _survey(self, context: RunContext, jobs: Sequence[Job]) -> None:
        """Looks for each host's GPUs, if there are hosts to choose among."""

        def look(worker: Worker) -> None:
            activity = Activity(cancellation=context.cancellation)
            if found := survey_gpus(worker.runtime, jobs_for_survey(context, worker.profile, jobs), activity):
                worker.profile = replace(worker.profile, survey=found)
                if found.broken:
                    worker.report(found.trouble)

        unknown = [worker for worker in self._workers if not worker.profile.survey and worker.is_up]
        if len(self._workers) > 1 and unknown:
            with thread_pool(len(unknown), context.cancellation) as pool:
                list(pool.map(look, unknown))
