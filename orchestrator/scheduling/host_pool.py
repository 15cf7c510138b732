"""Runs cells on hosts that this process drives itself: one, or all those of a hosts file."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.errors import InfrastructureError
from orchestrator.execution.cell import recall_cell
from orchestrator.execution.context import RunContext
from orchestrator.execution.executor import Executor
from orchestrator.execution.plan import Job
from orchestrator.runtimes.base import Runtime
from orchestrator.scheduling.placement import Placement, lenders, place, survey
from orchestrator.scheduling.scheduler import Scheduler, SchedulerConfig
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import HostTrouble, Outcome
from orchestrator.support.activity import Activity, thread_pool


class HostPool(Executor):
    keeps_builds = True

    def __init__(self, members: Sequence[Worker], silent: Sequence[HostTrouble] = ()) -> None:
        self.members, self._silent = members, tuple(silent)
        self.runtimes = [member.runtime for member in members]
        self.compilers = members[0].runtime.host.compilers
        self._terms = SchedulerConfig(members, [trouble.host for trouble in silent])
        self._pinned: Worker | None = None
        self._lock = threading.Lock()
        first = members[0].runtime
        names = ", ".join(member.name for member in members)
        self.description = f"{names}, {first.name} runtime" + f" ({first.host.description})" * (len(members) == 1)

    def run_all(self, context: RunContext, jobs: Sequence[Job], finished: Callable[[Outcome], None]) -> None:
        self._survey(context, jobs)
        Scheduler(context, self._terms, lambda outcome, _: finished(outcome)).run(jobs)

    def run_pinned(self, context: RunContext, job: Job) -> Outcome:
        self._survey(context, [job])
        ended: list[tuple[Outcome, Worker | None]] = []
        terms = replace(self._terms, pinned=self._pinned, sharing=context.sharing)
        Scheduler(context, terms, lambda *both: ended.append(both)).run([job])
        ((outcome, member),) = ended
        with self._lock:
            if member and outcome.status != "error" and member is not self._pinned:
                has_moved = self._fits_pinned(context, job)
                self.moves += has_moved
                if has_moved or not self._pinned:
                    self._pinned, self.compilers = member, member.runtime.host.compilers
        return outcome

    def recall(self, context: RunContext, job: Job) -> Outcome | None:
        pinned = self._pinned if self._fits_pinned(context, job) else None
        return recall_cell(context.on(pinned.runtime), job) if pinned and pinned.is_up else None

    def runtime_for(self, context: RunContext, job: Job) -> Runtime:
        """For a shell."""
        self._survey(context, [job])
        if not (found := self._place(context, job)).hosts:
            raise InfrastructureError(f"{job.cell.label} cannot run here: {found.reason}")
        return max((self.runtimes[at] for at in found.hosts), key=lambda runtime: runtime.readiness(job.recipe))

    @property
    def troubles(self) -> tuple[HostTrouble, ...]:
        return (*self._silent, *(member.trouble for member in self.members if member.trouble))

    def close(self) -> None:
        for runtime in self.runtimes:
            runtime.close()

    def _place(self, context: RunContext, job: Job) -> Placement:
        return place(context.planner.catalog, job, [each.profile for each in self.members], force=context.options.force)

    def _fits_pinned(self, context: RunContext, job: Job) -> bool:
        found = self._place(context, job)
        return any(self.members[at] is self._pinned for at in (*found.hosts, *found.spare))

    def _survey(self, context: RunContext, jobs: Sequence[Job]) -> None:
        """With one host there is nothing to choose."""

        def look(member: Worker) -> None:
            activity = Activity(cancellation=context.cancellation)
            if found := survey(member.runtime, lenders(context, member.profile, jobs), activity):
                member.profile = replace(member.profile, survey=found)
                if found.broken:
                    member.report(found.trouble, context.listener.notice)

        unknown = [member for member in self.members if not member.profile.survey and member.is_up]
        if len(self.members) > 1 and unknown:
            with thread_pool(len(unknown), context.cancellation) as pool:
                list(pool.map(look, unknown))
