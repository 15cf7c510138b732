"""The cells that wait for a host, and which of them goes where next."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from orchestrator.execution.plan import Job
from orchestrator.runtimes.base import Readiness
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import Outcome


@dataclass(frozen=True)
class QueuedJob:
    """`errors` are what hosts have made of it so far, and `last` is the newest, a lost host's included.

    `losses` are the hosts that were lost under it, which the cell itself may be to blame for.
    """

    job: Job
    place: int
    errors: Mapping[Worker, Outcome] = field(default_factory=dict)
    last: Outcome | None = None
    losses: int = 0


@dataclass(eq=False)
class JobGroup:
    """Cells that are placed alike. `lacking` are hosts that cannot get their image."""

    hosts: tuple[Worker, ...]
    spare: tuple[Worker, ...]
    readiness: dict[Worker, Readiness]
    tickets: deque[QueuedJob] = field(default_factory=deque)
    lacking: set[Worker] = field(default_factory=set)

    def candidates(self, tried: Collection[Worker] = ()) -> list[Worker]:
        for members in (self.hosts, self.spare):
            if left := [each for each in members if not (each.is_gone or each in self.lacking or each in tried)]:
                return left
        return [] if tried else [each for each in (*self.hosts, *self.spare) if not each.is_gone]


class JobQueue:
    def __init__(self, pinned: Worker | None) -> None:
        self.groups: list[JobGroup] = []
        self._pinned = pinned

    def __len__(self) -> int:
        return sum(len(group.tickets) for group in self.groups)

    def again(self, group: JobGroup, ticket: QueuedJob) -> None:
        """In a group of its own, as it has fewer hosts left than its fellows."""
        self.groups.insert(0, replace(group, tickets=deque([ticket])))

    def take(self, loads: Mapping[Worker, float], spare_work: bool) -> tuple[JobGroup, QueuedJob, Worker] | None:
        """`loads` are the shares of their slots in use, for the hosts with room.

        A full host takes a cell to get it ready only if no other could run it, or there is `spare_work`.
        """
        best: tuple[tuple[object, ...], JobGroup, Worker] | None = None
        for group in self.groups if loads else ():
            ticket = group.tickets[0]
            candidates = group.candidates(ticket.errors)
            warmest = max((group.readiness[each] for each in candidates), default=Readiness.NOTHING)
            for member in (each for each in candidates if each in loads):
                if loads[member] < 1 or len(candidates) == 1 or spare_work:
                    rank = (
                        loads[member] < 1,
                        member is self._pinned,
                        ticket.last is not None,
                        len(candidates) == 1,
                        (group.readiness[member], -warmest) if len(candidates) > 1 else (),
                        -ticket.place,
                        -loads[member],
                    )
                    best = (rank, group, member) if not best or rank > best[0] else best
        if not best:
            return None
        _, group, member = best
        ticket = group.tickets.popleft()
        if not group.tickets:
            self.groups.remove(group)
        return group, ticket, member

    def stranded(self) -> Iterator[tuple[JobGroup, QueuedJob]]:
        """Takes out the cells that have no host left to try."""
        for group in [group for group in self.groups if not group.candidates(group.tickets[0].errors)]:
            self.groups.remove(group)
            yield from ((group, ticket) for ticket in group.tickets)


def spread(jobs: Collection[Job]) -> list[Job]:
    """One cell of each toolchain first, so that no slot waits for a layer that its neighbour is building."""
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        groups.setdefault((job.recipe.image, job.recipe.toolchain), []).append(job)
    return [job for turn in zip_longest(*groups.values()) for job in turn if job]
