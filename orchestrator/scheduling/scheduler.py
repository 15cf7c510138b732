"""Sees a list of cells through on a fleet. One thread decides, and a thread for each running cell works."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

from orchestrator.execution.cell import recall_cell, run_cell
from orchestrator.execution.context import RunContext
from orchestrator.execution.plan import Job
from orchestrator.execution.turns import SlotGate
from orchestrator.runtimes.base import Readiness
from orchestrator.scheduling.placement import (
    MOST_TRIES,
    is_about_host,
    kind_of,
    lacks_image,
    may_go_better_elsewhere,
    place,
    refused,
    stranded,
)
from orchestrator.scheduling.queue import JobGroup, JobQueue, QueuedJob, spread
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import Outcome
from orchestrator.support.activity import thread_pool

_LOOK_SECONDS = 0.25


@dataclass(frozen=True)
class SchedulerConfig:
    """`silent` are the listed hosts that never answered. `pinned` is preferred, and `sharing` splits its cores."""

    members: Sequence[Worker]
    silent: Sequence[str]
    pinned: Worker | None = None
    sharing: int | None = None


@dataclass(frozen=True)
class _Attempt:
    group: JobGroup
    ticket: QueuedJob
    member: Worker
    losses: int


class Scheduler:
    """`finished` is also told the host, if one ran the cell."""

    def __init__(
        self, context: RunContext, terms: SchedulerConfig, finished: Callable[[Outcome, Worker | None], None]
    ) -> None:
        self._context, self._terms, self._finished = context, terms, finished
        self._members, self._say = terms.members, context.listener.notice
        self._profiles = [member.profile for member in terms.members]
        self._slots = sum(member.budget.slots for member in terms.members)
        self._turns = {member: SlotGate(member.budget.slots) for member in terms.members}
        self._waiting = JobQueue(terms.pinned)
        self._running: dict[Future[Outcome], _Attempt] = {}
        self._busy: Counter[Worker] = Counter()
        self._left = 0

    def run(self, jobs: Sequence[Job]) -> None:
        with thread_pool(self._slots + len(self._members), self._context.cancellation) as pool:
            self._line_up(jobs, pool)
            while self._waiting.groups or self._running:
                self._context.cancellation.check()
                self._mind_hosts()
                self._start_what_fits(pool)
                if not self._running and self._waiting.groups:
                    self._context.cancellation.sleep(_LOOK_SECONDS)
                for future in wait(self._running, _LOOK_SECONDS, FIRST_COMPLETED).done:
                    self._settle(self._running.pop(future), future.result())

    def _line_up(self, jobs: Sequence[Job], pool: ThreadPoolExecutor) -> None:
        context, groups, placed = self._context, dict[object, JobGroup | str](), list[Job]()
        for job in jobs:
            if (kind := kind_of(job)) not in groups:
                groups[kind] = self._group_for(job)
            if isinstance(reason := groups[kind], str):
                self._finished(refused(context, job, self._profiles, reason, self._terms.silent), None)
            else:
                placed.append(job)
        # Cells whose image is gone come first, as they are the quickest news.
        images = list({job.recipe.image for job in placed if job.recipe.image}) if len(placed) > 1 else []
        doubtful = set(compress(images, pool.map(self._members[0].runtime.may_lack, images)))
        for position, job in enumerate(sorted(spread(placed), key=lambda job: job.recipe.image not in doubtful)):
            if isinstance(group := groups[kind_of(job)], JobGroup):
                group.tickets.append(QueuedJob(job, position))
        self._waiting.groups = [group for group in groups.values() if isinstance(group, JobGroup)]
        self._left = len(placed)

    def _group_for(self, job: Job) -> JobGroup | str:
        found = place(self._context.planner.catalog, job, self._profiles, force=self._context.options.force)
        hosts, spare = (tuple(self._members[at] for at in each) for each in (found.hosts, found.spare))
        has_choice = len(hosts + spare) > 1
        readiness = {
            each: each.runtime.readiness(job.recipe) if has_choice and each.is_up else Readiness.NOTHING
            for each in hosts + spare
        }
        return JobGroup(hosts, spare, readiness) if hosts else found.reason

    def _mind_hosts(self) -> None:
        for member in self._members:
            member.notice_changes(self._say)
        for group, ticket in self._waiting.stranded():
            why = " ".join(str(each.trouble) for each in (*group.hosts, *group.spare) if each.is_gone)
            self._finished(ticket.last or stranded(self._context, ticket.job, self._profiles, why), None)
            self._left -= 1

    def _start_what_fits(self, pool: ThreadPoolExecutor) -> None:
        most = self._context.options.jobs if len(self._members) > 1 else None
        while not most or len(self._running) < most:
            loads = {each: self._busy[each] / each.budget.slots for each in self._members if each.is_up}
            with_room = {member: load for member, load in loads.items() if load <= 1}
            if not (taken := self._waiting.take(with_room, self._left > 3 * self._slots)):
                return
            attempt = _Attempt(*taken, taken[2].runtime.losses)
            self._busy[attempt.member] += 1
            self._running[pool.submit(self._work, attempt)] = attempt

    def _work(self, attempt: _Attempt) -> Outcome:
        """A verdict is stored from here, so that Ctrl-C cannot come between."""
        member, job, readiness = attempt.member, attempt.ticket.job, attempt.group.readiness
        self._context.cancellation.check()
        with self._turns[member].in_line(job.cell.id):
            found = self._stored_by_another(attempt)
            if not found:
                readiness[member] = max(readiness[member], Readiness.IMAGE)
                on_host = self._context.on(member.runtime, partial(self._compilers, member), self._turns[member])
                found = run_cell(on_host, job), member
        if may_go_better_elsewhere(found[0]):
            member.runtime.is_lost(look=True)
        else:
            self._finished(*found)
        return found[0]

    def _stored_by_another(self, attempt: _Attempt) -> tuple[Outcome, Worker] | None:
        """Each host builds its own environment, and a result holds for that one."""
        ready = [each for each, has in attempt.group.readiness.items() if has is Readiness.ENVIRONMENT and each.is_up]
        for other in () if self._terms.pinned else (each for each in ready if each is not attempt.member):
            if outcome := recall_cell(self._context.on(other.runtime), attempt.ticket.job):
                return outcome, other
        return None

    def _compilers(self, member: Worker) -> int:
        if self._terms.sharing:
            return max(1, member.runtime.host.compilers // self._terms.sharing)
        return member.budget.compilers(self._busy[member] + len(self._waiting))

    def _settle(self, attempt: _Attempt, outcome: Outcome) -> None:
        group, ticket, member = attempt.group, attempt.ticket, attempt.member
        self._busy[member] -= 1
        if not may_go_better_elsewhere(outcome):
            self._left -= 1
            return self._blame(ticket, member, outcome)
        member.notice_changes(self._say)
        errors, was_lost = dict(ticket.errors), member.runtime.losses > attempt.losses or member.runtime.is_lost()
        if not was_lost:
            errors[member] = outcome
            if lacks_image(outcome):
                group.lacking.add(member)
        tries, losses = sum(not lacks_image(each) for each in errors.values()), ticket.losses + was_lost
        if tries < MOST_TRIES and losses <= MOST_TRIES and group.candidates(errors):
            aside = self._context.results.set_aside(outcome)
            return self._waiting.again(group, replace(ticket, errors=errors, last=aside, losses=losses))
        self._left -= 1
        return self._finished(outcome, member)

    def _blame(self, ticket: QueuedJob, member: Worker, outcome: Outcome) -> None:
        if outcome.status == "error":
            return
        if not outcome.cached:
            member.acquit()
        for other, error in ticket.errors.items():
            assert error.diagnosis
            if not is_about_host(error):
                other.report(f"it could not run a cell that another host did: {error.diagnosis.line}", self._say)
            else:
                other.strike(error.diagnosis.line, self._say)
