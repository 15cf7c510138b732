"""The executor for hosts that this process drives itself: one, or all those of a hosts file."""

from collections.abc import Generator, Sequence
from contextlib import closing

from orchestrator.errors import InfrastructureError
from orchestrator.execution.cell import CellResult
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.runtimes.base import Runtime
from orchestrator.scheduling.executor import Executor
from orchestrator.scheduling.placement import jobs_for_survey, place, survey_gpus
from orchestrator.scheduling.scheduler import Scheduler
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import HostTrouble, Outcome
from orchestrator.support.activity import Activity, thread_pool


class HostPool(Executor):
    """Runs cells on its workers, through a `Scheduler`."""

    keeps_builds = True
    _pinned: Worker | None

    def __init__(self, workers: Sequence[Worker], silent: Sequence[HostTrouble] = ()) -> None:
        super().__init__(workers[0], silent)
        self._workers = workers
        self.runtimes = [worker.runtime for worker in workers]
        first = self.runtimes[0]
        self.description = f"{', '.join(worker.name for worker in workers)}, {first.name} runtime"
        if len(workers) == 1:
            self.description += f" ({first.host.description})"

    def run_all(self, context: RunContext, requests: Sequence[CellRequest]) -> Generator[Outcome, None, None]:
        self._survey(context, [request.job for request in requests])
        with closing(Scheduler(context, self._workers, self._silent, pinned=None).run(requests)) as cells:
            yield from (finished.result.outcome for finished in cells)

    def run_pinned(self, context: RunContext, request: CellRequest) -> CellResult:
        self._survey(context, [request.job])
        with closing(Scheduler(context, self._workers, self._silent, self._pinned).run([request])) as cells:
            (finished,) = cells
        self._pin(finished.worker, finished.result.outcome, place(context, request.job, self._workers))
        return finished.result

    def recall(self, context: RunContext, request: CellRequest) -> Outcome | None:
        pinned = self._pinned
        if not (pinned and pinned.is_up and pinned in place(context, request.job, self._workers).all):
            return None
        stored = pinned.recall(context, request)
        return stored.outcome if stored else None

    def runtime_for(self, context: RunContext, job: Job) -> Runtime:
        """The runtime that is most ready for a job, among those that can run it."""
        self._survey(context, [job])
        found = place(context, job, self._workers)
        if not found.hosts:
            raise InfrastructureError(f"{job.cell.label} cannot run here: {found.reason}")
        return max(found.hosts, key=lambda worker: worker.runtime.readiness(job.recipe)).runtime

    @property
    def troubles(self) -> tuple[HostTrouble, ...]:
        return (*self._silent, *(worker.trouble for worker in self._workers if worker.trouble))

    def close(self) -> None:
        for runtime in self.runtimes:
            runtime.close()

    def _survey(self, context: RunContext, jobs: Sequence[Job]) -> None:
        """Looks for each host's GPUs, if there are hosts to choose among."""

        def look(worker: Worker) -> None:
            activity = Activity(cancellation=context.cancellation)
            if found := survey_gpus(worker.runtime, jobs_for_survey(context, worker, jobs), activity):
                worker.survey = found
                if found.broken:
                    worker.report(found.trouble)

        unknown = [worker for worker in self._workers if not worker.survey and worker.is_up]
        if len(self._workers) > 1 and unknown:
            with thread_pool(len(unknown), context.cancellation) as pool:
                list(pool.map(look, unknown))
