"""Runs cells on a Ray cluster. We say which nodes fit a cell, and Ray chooses among them."""

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from math import ceil, floor
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator import __version__
from orchestrator.errors import InfrastructureError
from orchestrator.execution.context import RunContext
from orchestrator.execution.executor import Executor
from orchestrator.execution.plan import Job
from orchestrator.matrix.model import Matrix
from orchestrator.runtimes.docker.build_context import BuildContext as BuildContext
from orchestrator.scheduling.placement import HostProfile, kind_of, lenders, place, refused
from orchestrator.scheduling.queue import spread
from orchestrator.scheduling.ray import node
from orchestrator.scheduling.ray.client import NodeMonitor, join, last_line, leave, living, wait_for
from orchestrator.scheduling.ray.messages import RemoteArchive, RunSpec, forget_uploads, upload
from orchestrator.scheduling.ray.progress import Reader
from orchestrator.scheduling.ray.task import RemoteCellTask, Route
from orchestrator.scheduling.worker import Capacity
from orchestrator.sources.archive import find_or_pack
from orchestrator.store.records import HostTrouble, Outcome
from orchestrator.support.activity import Activity, thread_pool
from orchestrator.support.text import counted

_ANSWER_SECONDS = 120


@dataclass
class Node:
    """`began` is when we first reached it, by its own clock."""

    id: str
    profile: HostProfile
    gpus: int
    began: float


class Cluster(Executor):
    """It serves one matrix."""

    keeps_builds = False

    def __init__(self, address: str, runtime: str, say: Callable[[str], None], *, refresh: bool) -> None:
        self._runtime, self._refresh = runtime, refresh
        self._has_joined = join(address)
        self._roll = NodeMonitor()
        self._silent: list[HostTrouble] = []
        self._shared: Any = None
        self._pinned: str | None = None
        self._lock = threading.Lock()
        self.nodes = self._describe_nodes(say)
        if not self.nodes:
            self._leave()
            raise InfrastructureError(f"No node of the cluster at {address} can run cells.", hint="Each needs CPUs.")
        self._reader = Reader()
        self.compilers = self.nodes[0].profile.host.compilers
        runtimes = " and ".join(sorted({each.profile.runtime for each in self.nodes}))
        self.description = f"{counted(len(self.nodes), 'Ray node')}, {runtimes} runtime"

    def run_all(self, context: RunContext, jobs: Sequence[Job], finished: Callable[[Outcome], None]) -> None:
        """Only so many tasks are submitted as could run, so that their sources need not all be held at once."""
        self.survey(context, jobs)
        routes = {kind: self._route(context, job) for kind, job in {kind_of(job): job for job in jobs}.items()}
        allowed = threading.Semaphore(context.options.jobs or len(jobs))

        def work(job: Job, route: Route) -> None:
            with allowed:
                context.cancellation.check()
                finished(RemoteCellTask(context, job, route, self._brief(context), self._reader, self._roll).outcome())

        with ExitStack() as stack:
            pools, futures = {}, []
            for job in spread(jobs):
                if isinstance(route := routes[kind_of(job)], str):
                    finished(self._refused(context, job, route))
                    continue
                if (nodes := frozenset(route.nodes)) not in pools:
                    cpus = sum(each.profile.host.cpus for each in self.nodes if each.id in nodes)
                    pools[nodes] = stack.enter_context(thread_pool(ceil(cpus / route.cpus) + 1, context.cancellation))
                futures.append(pools[nodes].submit(work, job, route))
            for future in as_completed(futures):
                future.result()

    def run_pinned(self, context: RunContext, job: Job) -> Outcome:
        self.survey(context, [job])
        if isinstance(route := self._route(context, job, context.sharing), str):
            return self._refused(context, job, route)
        errand = RemoteCellTask(
            context, job, replace(route, pinned=self._pinned), self._brief(context), self._reader, self._roll
        )
        outcome = errand.outcome()
        with self._lock:
            if outcome.status != "error" and errand.node != self._pinned and self._pinned in (None, *route.nodes):
                self.moves += self._pinned is not None
                self._pinned = errand.node
        return outcome

    def recall(self, context: RunContext, job: Job) -> Outcome | None:
        """Only a node can tell."""
        return None

    @property
    def troubles(self) -> tuple[HostTrouble, ...]:
        found = list(self._silent)
        for each in self.nodes:
            name, survey, roll = each.profile.host.name, each.profile.survey, self._roll
            if each.id not in roll.alive:
                found.append(HostTrouble(name, "Ray lost it" if roll.has_head else "Ray's head is gone", dropped=True))
            elif fault := roll.faults.get(each.id):
                found.append(HostTrouble(name, f"it failed what other nodes ran: {fault}", each.id in roll.dropped))
            elif survey and survey.broken:
                found.append(HostTrouble(name, survey.trouble))
        return tuple(found)

    def close(self) -> None:
        """A worker that was killed has left its containers."""
        if self._roll.has_head:
            with suppress(RayError):
                self._reader.close()
                sweeps = [_on_node(each.id, node.sweep, each.profile.runtime, each.began) for each in self.nodes]
                ray.wait(sweeps, num_returns=len(sweeps), timeout=_ANSWER_SECONDS)
        self._leave()

    def _leave(self) -> None:
        has_head = self._roll.has_head
        self._roll.close()
        forget_uploads()
        if self._has_joined:
            leave(has_head=has_head)

    def _describe_nodes(self, say: Callable[[str], None]) -> list[Node]:
        listed = sorted(living().values(), key=lambda each: (each["NodeName"], each["NodeID"]))
        listed = [each for each in listed if each["Resources"].get("CPU")]
        asked = [_on_node(each["NodeID"], node.describe, self._runtime) for each in listed]
        ray.wait(asked, num_returns=len(asked), timeout=_ANSWER_SECONDS)
        namesakes, nodes = Counter(each["NodeManagerHostname"] for each in listed), []
        for each, answer in zip(listed, asked, strict=True):
            name = each["NodeManagerHostname"]
            name += f"-{each['NodeID'][:6]}" * (namesakes[name] > 1)
            try:
                version, runtime, host, now = ray.get(answer, timeout=1)
                if version != __version__:
                    raise InfrastructureError(f"it has cudamatrix {version}, and this is {__version__}")
            except (RayError, InfrastructureError) as error:
                remedy = "A node needs this release of cudamatrix, and its runtime."
                self._silent.append(HostTrouble(name, f"{last_line(error).rstrip('.')}. {remedy}", dropped=True))
                say(str(self._silent[-1]))
                continue
            host = replace(host, name=name, cpus=max(1, int(each["Resources"]["CPU"])))
            nodes.append(Node(each["NodeID"], HostProfile(runtime, host), int(each["Resources"].get("GPU", 0)), now))
        return nodes

    def survey(self, context: RunContext, jobs: Sequence[Job]) -> None:
        asked = [
            (each, _on_node(each.id, node.survey, self._brief(context), cells))
            for each in self.nodes
            if not each.profile.survey and (cells := [job.cell for job in lenders(context, each.profile, jobs)])
        ]
        for each, answer in asked:
            with suppress(RayError):
                found = wait_for(answer, context.cancellation)
                each.profile = replace(each.profile, survey=found)

    def _route(self, context: RunContext, job: Job, sharing: int | None = None) -> Route | str:
        """A pinned cell may use its whole node, as a bisect has nothing else to run."""
        found = place(context.planner.catalog, job, [each.profile for each in self.nodes], force=context.options.force)
        if not (nodes := [self.nodes[at] for at in (*found.hosts, *found.spare)]):
            return found.reason
        hosts = [each.profile.host for each in nodes]
        share = sharing or (context.options.jobs and ceil(context.options.jobs / len(nodes)))
        cpus = min(max(host.cpus / Capacity.of(host, share).slots for host in hosts), *(host.cpus for host in hosts))
        cpus = floor(cpus) if cpus >= 1 else max(floor(cpus * 1000), 1) / 1000
        spare = frozenset(self.nodes[at].id for at in found.spare)
        return Route(
            {each.id: each.profile.host.name for each in nodes}, spare, nodes[0].profile.runtime, cpus, ceil(cpus)
        )

    def _refused(self, context: RunContext, job: Job, reason: str) -> Outcome:
        return refused(
            context, job, [each.profile for each in self.nodes], reason, [each.host for each in self._silent]
        )

    def _brief(self, context: RunContext) -> Any:
        with self._lock:
            if not self._shared:
                matrix = context.matrix
                brief = RunSpec(
                    uuid.uuid4().hex,
                    {each.id: each.profile.runtime for each in self.nodes},
                    self._refresh,
                    replace(matrix, cells=()),
                    _template_folder(matrix),
                    matrix.catalog.read_bytes() if matrix.catalog else b"",
                    context.secrets,
                    context.secrets_digest,
                    context.hidden,
                )
                self._shared = ray.put(brief)
            return self._shared


def _on_node(node_id: str, task: Callable[..., object], *arguments: object) -> Any:
    """It asks for no CPU, so a busy node answers too."""
    placed = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
    return ray.remote(task).options(num_cpus=0, max_retries=0, scheduling_strategy=placed).remote(*arguments)


def _template_folder(matrix: Matrix) -> RemoteArchive | None:
    """What a COPY could take, and the templates themselves, which .dockerignore may list."""
    if not matrix.environment.template:
        return None
    template = Path(matrix.environment.template.text)
    folder = template.parent
    templates = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.j2")}
    templates[template.name] = template.resolve()
    return upload(find_or_pack((BuildContext(folder).members(".") or {}) | templates, Activity()))
