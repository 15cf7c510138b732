"""The executor for a Ray cluster. We say which nodes fit a cell, and Ray chooses among them."""

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, suppress
from dataclasses import replace
from math import ceil, floor
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.errors import InfrastructureError, Interrupted
from orchestrator.execution.cell import CellResult
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.matrix.model import Matrix
from orchestrator.runtimes.docker.build_context import BuildContext
from orchestrator.scheduling.executor import Executor
from orchestrator.scheduling.placement import HostProfile, jobs_for_survey, kind_of, place, refused
from orchestrator.scheduling.queue import spread
from orchestrator.scheduling.ray import node
from orchestrator.scheduling.ray.client import NodeMonitor, join, last_line, leave, living, wait_for
from orchestrator.scheduling.ray.messages import BUILD, RemoteArchive, RunSpec, forget_uploads, upload
from orchestrator.scheduling.ray.progress import ProgressReader
from orchestrator.scheduling.ray.task import RayNode, RemoteCellTask, Route
from orchestrator.scheduling.worker import Capacity
from orchestrator.sources.archive import find_or_pack
from orchestrator.store.records import HostTrouble, Outcome
from orchestrator.support.activity import Activity, thread_pool
from orchestrator.support.text import counted

_ANSWER_SECONDS = 120


class Cluster(Executor):
    """Runs the cells of one matrix as Ray tasks."""

    keeps_builds = False

    def __init__(self, address: str, runtime: str, notify: Callable[[str], None], *, refresh: bool) -> None:
        self._refresh = refresh
        self._has_joined = join(address)
        self._monitor = NodeMonitor()
        self._silent: list[HostTrouble] = []
        self._uploaded_spec: Any = None
        self._pinned: RayNode | None = None
        self._lock = threading.Lock()
        self.nodes = self._describe_nodes(runtime, notify)
        if not self.nodes:
            self._leave()
            raise InfrastructureError(f"No node of the cluster at {address} can run cells.", hint="Each needs CPUs.")
        self._progress = ProgressReader()
        self.compilers = self.nodes[0].profile.host.compilers
        runtimes = " and ".join(sorted({each.profile.runtime for each in self.nodes}))
        self.description = f"{counted(len(self.nodes), 'Ray node')}, {runtimes} runtime"

    def run_all(self, context: RunContext, requests: Sequence[CellRequest]) -> Generator[Outcome, None, None]:
        self.survey(context, [request.job for request in requests])
        examples = {kind_of(request.job): request for request in requests}
        routes = {kind: self._route_or_reason(context, request) for kind, request in examples.items()}
        allowed = threading.Semaphore(context.options.jobs or len(requests))

        def work(request: CellRequest, route: Route) -> Outcome:
            with allowed:
                context.cancellation.check()
                return self._run_task(context, request, route)[0]

        with ExitStack() as stack:
            # Only so many tasks are submitted as could run, so that their sources need not all be held at once.
            pools = {}
            futures: list[Future[Outcome]] = []
            for request in spread(requests):
                if isinstance(route := routes[kind_of(request.job)], str):
                    yield self._refused(context, request, route).outcome
                    continue
                nodes = frozenset((*route.nodes, *route.spare))
                if nodes not in pools:
                    slots = ceil(sum(each.profile.host.cpus for each in nodes) / route.cpus)
                    pools[nodes] = stack.enter_context(thread_pool(slots + 1, context.cancellation))
                futures.append(pools[nodes].submit(work, request, route))
            for future in as_completed(futures):
                with suppress(Interrupted):  # the cells that had ended still count
                    yield future.result()
        context.cancellation.check()

    def run_pinned(self, context: RunContext, request: CellRequest) -> CellResult:
        self.survey(context, [request.job])
        if isinstance(route := self._route_or_reason(context, request), str):
            return self._refused(context, request, route)
        outcome, ran_on = self._run_task(context, request, replace(route, pinned=self._pinned))
        with self._lock:
            fits_pinned = self._pinned in (None, *route.nodes, *route.spare)
            if outcome.status != "error" and ran_on is not self._pinned and fits_pinned:
                self.moves += self._pinned is not None
                self._pinned = ran_on
        return CellResult(outcome)

    def survey(self, context: RunContext, jobs: Sequence[Job]) -> None:
        """Looks for the GPUs of all nodes at once."""
        answers = {}
        for each in self.nodes:
            if not each.profile.survey and (fitting := jobs_for_survey(context, each.profile, jobs)):
                answers[each] = _on_node(each.id, node.survey, self._spec(context), [job.cell for job in fitting])
        for each, answer in answers.items():
            with suppress(RayError):
                each.profile = replace(each.profile, survey=wait_for(answer, context.cancellation))

    @property
    def troubles(self) -> tuple[HostTrouble, ...]:
        found = list(self._silent)
        for each in self.nodes:
            if each.id not in self._monitor.alive:
                trouble = "Ray lost it" if self._monitor.has_head else "Ray's head is gone"
                found.append(HostTrouble(each.name, trouble, dropped=True))
            elif each.last_failure:
                trouble = f"it failed what other nodes ran: {each.last_failure}"
                found.append(HostTrouble(each.name, trouble, each.is_dropped))
            elif each.profile.survey and each.profile.survey.broken:
                found.append(HostTrouble(each.name, each.profile.survey.trouble))
        return tuple(found)

    def close(self) -> None:
        """Cleans up on each node, as a worker that was killed has left its containers."""
        if self._monitor.has_head:
            with suppress(RayError):
                self._progress.close()
                tasks = [_on_node(each.id, node.clean_up, each.profile.runtime, each.began) for each in self.nodes]
                ray.wait(tasks, num_returns=len(tasks), timeout=_ANSWER_SECONDS)
        self._leave()

    def _leave(self) -> None:
        has_head = self._monitor.has_head
        self._monitor.close()
        forget_uploads()
        if self._has_joined:
            leave(has_head=has_head)

    def _describe_nodes(self, runtime: str, notify: Callable[[str], None]) -> list[RayNode]:
        listed = sorted(living().values(), key=lambda each: (each["NodeName"], each["NodeID"]))
        listed = [each for each in listed if each["Resources"].get("CPU")]
        answers = [_on_node(each["NodeID"], node.describe, runtime, BUILD) for each in listed]
        ray.wait(answers, num_returns=len(answers), timeout=_ANSWER_SECONDS)
        namesakes = Counter(each["NodeManagerHostname"] for each in listed)
        nodes = []
        for each, answer in zip(listed, answers, strict=True):
            name, resources = each["NodeManagerHostname"], each["Resources"]
            if namesakes[name] > 1:
                name += f"-{each['NodeID'][:6]}"
            try:
                its_runtime, host, now = ray.get(answer, timeout=1)
            except RayError as error:
                remedy = "A node needs this build of cudamatrix, and its runtime."
                self._silent.append(HostTrouble(name, f"{last_line(error).rstrip('.')}. {remedy}", dropped=True))
                notify(str(self._silent[-1]))
                continue
            profile = HostProfile(its_runtime, replace(host, name=name, cpus=max(1, int(resources["CPU"]))))
            nodes.append(RayNode(each["NodeID"], profile, int(resources.get("GPU", 0)), now))
        return nodes

    def _route_or_reason(self, context: RunContext, request: CellRequest) -> Route | str:
        profiles, jobs = [each.profile for each in self.nodes], context.options.jobs
        found = place(context.planner.catalog, request.job, profiles, force=context.options.force)
        if not found.hosts:
            return found.reason
        hosts = [profiles[index].host for index in (*found.hosts, *found.spare)]
        cells_per_node = request.sharing or (jobs and ceil(jobs / len(hosts)))
        largest_share = max(host.cpus / Capacity.of(host, cells_per_node).slots for host in hosts)
        cpus = min(largest_share, *(host.cpus for host in hosts))
        cpus = floor(cpus) if cpus >= 1 else max(floor(cpus * 1000), 1) / 1000  # Ray takes no fraction above 1
        return Route(tuple(self.nodes[at] for at in found.hosts), tuple(self.nodes[at] for at in found.spare), cpus)

    def _run_task(self, context: RunContext, request: CellRequest, route: Route) -> tuple[Outcome, RayNode | None]:
        return RemoteCellTask(context, request, route, self._spec(context), self._progress, self._monitor).run()

    def _refused(self, context: RunContext, request: CellRequest, reason: str) -> CellResult:
        profiles = [each.profile for each in self.nodes]
        return refused(context, request, profiles, reason, [each.host for each in self._silent])

    def _spec(self, context: RunContext) -> Any:
        with self._lock:
            if not self._uploaded_spec:
                matrix = context.matrix
                spec = RunSpec(
                    id=uuid.uuid4().hex,
                    runtimes={each.id: each.profile.runtime for each in self.nodes},
                    refresh=self._refresh,
                    matrix=replace(matrix, cells=()),
                    template_folder=_template_folder(matrix),
                    catalog=matrix.catalog.read_bytes() if matrix.catalog else b"",
                    options=context.options,
                    secrets=context.secrets,
                )
                self._uploaded_spec = ray.put(spec)
            return self._uploaded_spec


def _on_node(node_id: str, task: Callable[..., object], *arguments: object) -> Any:
    """Starts a task on one node. It asks for no CPU, so a busy node answers too."""
    placed = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
    return ray.remote(task).options(num_cpus=0, max_retries=0, scheduling_strategy=placed).remote(*arguments)


def _template_folder(matrix: Matrix) -> RemoteArchive | None:
    """Uploads what a COPY could take, and the templates themselves, which .dockerignore may list."""
    if not matrix.environment.template:
        return None
    template = Path(matrix.environment.template.text)
    folder = template.parent
    templates = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.j2")}
    templates[template.name] = template.resolve()
    return upload(find_or_pack((BuildContext(folder).members(".") or {}) | templates, Activity()))
