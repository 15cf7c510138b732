"""The cells that wait for a host, and which of them goes where next."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

from orchestrator.execution.request import CellRequest
from orchestrator.runtimes.base import Readiness
from orchestrator.scheduling.retries import Attempts
from orchestrator.scheduling.worker import Worker
from orchestrator.store.records import Outcome


@dataclass
class QueuedJob:
    """A cell in the queue."""

    request: CellRequest
    position: int
    attempts: Attempts = field(default_factory=Attempts)
    last: Outcome | None = None  # its newest error, which stands if no host is left


@dataclass(eq=False)
class JobGroup:
    """Cells that the same hosts can run."""

    hosts: tuple[Worker, ...]
    spare: tuple[Worker, ...]  # for when `hosts` fail
    readiness: dict[Worker, Readiness]
    jobs: deque[QueuedJob] = field(default_factory=deque)
    lacking: set[Worker] = field(default_factory=set)  # hosts that cannot get the image

    def candidates(self, attempts: Attempts) -> list[Worker]:
        """The hosts left for a cell. One that no host has tried goes even where the image is lacking, for its error."""
        for workers in (self.hosts, self.spare):
            left = [each for each in workers if not (each.is_gone or each in self.lacking or each in attempts.errors)]
            if left:
                return left
        return [] if attempts.errors else [each for each in (*self.hosts, *self.spare) if not each.is_gone]


class Assignment(NamedTuple):
    """A cell that has left the queue for a host."""

    group: JobGroup
    job: QueuedJob
    worker: Worker


class _Priority(NamedTuple):
    """The scheduling policy. The highest assignment starts first, and earlier fields count for more."""

    has_free_slot: bool
    is_pinned: bool
    is_retry: bool
    is_only_host: bool
    readiness: int  # what this host has of the cell's environment
    coldness: int  # a cell that is ready on another host is left for that one
    earliness: int
    idleness: float


class JobQueue:
    """The waiting cells, in groups. Only the first of each group is looked at."""

    def __init__(self, groups: Iterable[JobGroup], pinned: Worker | None = None) -> None:
        self.groups, self._pinned = list(groups), pinned

    def __len__(self) -> int:
        return sum(len(group.jobs) for group in self.groups)

    def retry(self, group: JobGroup, job: QueuedJob) -> None:
        """Queues a cell again, in a group of its own, as it has fewer hosts left than the others."""
        self.groups.insert(0, replace(group, jobs=deque([job])))

    def take(self, loads: Mapping[Worker, float], *, much_left: bool) -> Assignment | None:
        """The next cell and its host. `loads` are the shares of their slots in use, for the hosts that accept one.

        A full host takes a cell, to prepare it early, only if no other could run it or there is `much_left` to do.
        """
        choices: list[tuple[_Priority, Assignment]] = []
        for group in self.groups:
            job = group.jobs[0]
            candidates = group.candidates(job.attempts)
            is_only_host = len(candidates) == 1
            warmest = max((group.readiness[each] for each in candidates), default=0)
            for worker in candidates:
                if worker not in loads or not (loads[worker] < 1 or is_only_host or much_left):
                    continue
                priority = _Priority(
                    has_free_slot=loads[worker] < 1,
                    is_pinned=worker is self._pinned,
                    is_retry=job.last is not None,
                    is_only_host=is_only_host,
                    readiness=0 if is_only_host else group.readiness[worker],
                    coldness=0 if is_only_host else -warmest,
                    earliness=-job.position,
                    idleness=-loads[worker],
                )
                choices.append((priority, Assignment(group, job, worker)))
        if not choices:
            return None
        _, best = max(choices, key=lambda choice: choice[0])
        best.group.jobs.popleft()
        if not best.group.jobs:
            self.groups.remove(best.group)
        return best

    def take_stranded(self) -> list[JobGroup]:
        """Removes and returns the groups that have no host left to try."""
        stranded = [group for group in self.groups if not group.candidates(group.jobs[0].attempts)]
        for group in stranded:
            self.groups.remove(group)
        return stranded


def spread(requests: Collection[CellRequest]) -> list[CellRequest]:
    """One cell of each toolchain first, so that no slot waits for a layer that its neighbour is building."""
    groups: dict[object, list[CellRequest]] = {}
    for request in requests:
        groups.setdefault((request.job.recipe.image, request.job.recipe.toolchain), []).append(request)
    return [request for turn in zip_longest(*groups.values()) for request in turn if request]
