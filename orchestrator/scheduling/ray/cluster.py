"""The executor for a Ray cluster. We say which nodes fit a cell, and Ray chooses among them."""

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import ExitStack, suppress
from dataclasses import replace
from math import ceil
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
from orchestrator.scheduling.placement import Placement, jobs_for_survey, kind_of, place, refused
from orchestrator.scheduling.queue import spread
from orchestrator.scheduling.ray import node
from orchestrator.scheduling.ray.client import NodeMonitor, join, last_line, leave, living, wait_for
from orchestrator.scheduling.ray.messages import BUILD, RemoteArchive, RunSpec, forget_uploads, upload
from orchestrator.scheduling.ray.progress import ProgressReader
from orchestrator.scheduling.ray.task import RayNode, RemoteCellTask, cpus_for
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
        self._uploaded_spec: Any = None
        self.nodes, silent = _describe_nodes(runtime, notify)
        if not self.nodes:
            self._leave()
            raise InfrastructureError(f"No node of the cluster at {address} can run cells.", hint="Each needs CPUs.")
        super().__init__(self.nodes[0], silent)
        self._progress = ProgressReader()
        runtimes = " and ".join(sorted({each.runtime_name for each in self.nodes}))
        self.description = f"{counted(len(self.nodes), 'Ray node')}, {runtimes} runtime"

    def run_all(self, context: RunContext, requests: Sequence[CellRequest]) -> Generator[Outcome, None, None]:
        self.survey(context, [request.job for request in requests])
        examples = {kind_of(request.job): request.job for request in requests}
        placements = {kind: place(context, job, self.nodes) for kind, job in examples.items()}
        allowed = threading.Semaphore(context.options.jobs or len(requests))

        def work(request: CellRequest, found: Placement[RayNode]) -> Outcome:
            with allowed:
                context.cancellation.check()
                task = RemoteCellTask(context, request, found, self._spec(context), self._progress, self._monitor)
                return task.run()[0]

        with ExitStack() as stack:
            # Only so many tasks are submitted as could run, so that their sources need not all be held at once.
            pools = {}
            futures: list[Future[Outcome]] = []
            for request in spread(requests):
                found = placements[kind_of(request.job)]
                if not found.hosts:
                    yield refused(context, request, self.nodes, found.reason, self._silent)
                    continue
                nodes = frozenset(found.all)
                if nodes not in pools:
                    slots = ceil(sum(each.host.cpus for each in nodes) / cpus_for(context, request, found))
                    pools[nodes] = stack.enter_context(thread_pool(slots + 1, context.cancellation))
                futures.append(pools[nodes].submit(work, request, found))
            for future in as_completed(futures):
                with suppress(Interrupted):  # the cells that had ended still count
                    yield future.result()
        context.cancellation.check()

    def run_pinned(self, context: RunContext, request: CellRequest) -> CellResult:
        self.survey(context, [request.job])
        found = place(context, request.job, self.nodes)
        if not found.hosts:
            return CellResult(refused(context, request, self.nodes, found.reason, self._silent))
        task = RemoteCellTask(context, request, found, self._spec(context), self._progress, self._monitor, self._pinned)
        outcome, ran_on = task.run()
        self._pin(ran_on, outcome, found)
        return CellResult(outcome)

    def survey(self, context: RunContext, jobs: Sequence[Job]) -> None:
        """Looks for the GPUs of all nodes at once."""
        answers = {}
        for each in self.nodes:
            if not each.survey and (fitting := jobs_for_survey(context, each, jobs)):
                answers[each] = _on_node(each.id, node.survey, self._spec(context), [job.cell for job in fitting])
        for each, answer in answers.items():
            with suppress(RayError):
                each.survey = wait_for(answer, context.cancellation)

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
            elif each.survey and each.survey.broken:
                found.append(HostTrouble(each.name, each.survey.trouble))
        return tuple(found)

    def close(self) -> None:
        """Cleans up on each node, as a worker that was killed has left its containers."""
        if self._monitor.has_head:
            with suppress(RayError):
                self._progress.close()
                tasks = [_on_node(each.id, node.clean_up, each.runtime_name, each.began) for each in self.nodes]
                ray.wait(tasks, num_returns=len(tasks), timeout=_ANSWER_SECONDS)
        self._leave()

    def _leave(self) -> None:
        has_head = self._monitor.has_head
        self._monitor.close()
        forget_uploads()
        if self._has_joined:
            leave(has_head=has_head)

    def _spec(self, context: RunContext) -> Any:
        with self._lock:
            if not self._uploaded_spec:
                matrix = context.matrix
                spec = RunSpec(
                    id=uuid.uuid4().hex,
                    runtimes={each.id: each.runtime_name for each in self.nodes},
                    refresh=self._refresh,
                    matrix=replace(matrix, cells=()),
                    template_folder=_template_folder(matrix),
                    catalog=matrix.catalog.read_bytes() if matrix.catalog else b"",
                    options=context.options,
                    secrets=context.secrets,
                )
                self._uploaded_spec = ray.put(spec)
            return self._uploaded_spec


def _describe_nodes(runtime: str, notify: Callable[[str], None]) -> tuple[list[RayNode], list[HostTrouble]]:
    """The nodes that can run cells, and the trouble of each other one that has CPUs."""
    listed = sorted(living().values(), key=lambda each: (each["NodeName"], each["NodeID"]))
    listed = [each for each in listed if each["Resources"].get("CPU")]
    answers = [_on_node(each["NodeID"], node.describe, runtime, BUILD) for each in listed]
    ray.wait(answers, num_returns=len(answers), timeout=_ANSWER_SECONDS)
    namesakes = Counter(each["NodeManagerHostname"] for each in listed)
    nodes, silent = [], []
    for each, answer in zip(listed, answers, strict=True):
        name, resources = each["NodeManagerHostname"], each["Resources"]
        if namesakes[name] > 1:
            name += f"-{each['NodeID'][:6]}"
        try:
            its_runtime, host, now = ray.get(answer, timeout=1)
        except RayError as error:
            remedy = "A node needs this build of cudamatrix, and its runtime."
            silent.append(HostTrouble(name, f"{last_line(error).rstrip('.')}. {remedy}", dropped=True))
            notify(str(silent[-1]))
            continue
        host = replace(host, name=name, cpus=max(1, int(resources["CPU"])))
        nodes.append(RayNode(its_runtime, host, id=each["NodeID"], gpus=int(resources.get("GPU", 0)), began=now))
    return nodes, silent


def _on_node(node_id: str, task: Callable[..., object], *arguments: object) -> Any:
    """Starts a task on one node. It asks for no CPU, so a busy node answers too."""
    placed = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
    return ray.remote(task).options(num_cpus=0, max_retries=0, scheduling_strategy=placed).remote(*arguments)


def _template_folder(matrix: Matrix) -> RemoteArchive | None:
    """Uploads what a COPY could take, and the templates themselves, which .dockerignore may list."""
    template = matrix.environment.template
    if not template:
        return None
    folder = template.parent
    templates = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.j2")}
    templates[template.name] = template.resolve()
    return upload(find_or_pack((BuildContext(folder).members(".") or {}) | templates, Activity()))
