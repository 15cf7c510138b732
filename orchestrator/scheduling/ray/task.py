"""One cell's way to a Ray node and back."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, floor
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.errors import Category, InfrastructureError, Interrupted
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.outcomes import blank_outcome, error_outcome, mark_expected
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.execution.result_cache import inputs_key, lock_result
from orchestrator.scheduling.placement import HostProfile, Placement
from orchestrator.scheduling.ray import node
from orchestrator.scheduling.ray.client import NodeMonitor, last_line, on, wait_for
from orchestrator.scheduling.ray.messages import RemoteRequest, RemoteResponse, upload
from orchestrator.scheduling.ray.progress import ProgressReader
from orchestrator.scheduling.retries import Attempts, may_go_better_elsewhere
from orchestrator.scheduling.worker import default_slots
from orchestrator.store.records import Outcome
from orchestrator.store.result_index import FolderIndex
from orchestrator.support.files import write_bytes

_RUN = ray.remote(node.run)
_RAY_RETRIES = 3
_NEWS_SECONDS = 2  # for the monitor to hear of a node's death
_CLEAN_UP_SECONDS = 60


@dataclass(eq=False, kw_only=True)
class RayNode(HostProfile):
    """A node of the cluster, as the coordinator knows it."""

    id: str
    gpus: int
    began: float  # when we first reached it, by its own clock


def cpus_for(context: RunContext, request: CellRequest, placement: Placement[RayNode]) -> float:
    """The CPUs that a cell asks Ray for: a slot's share of the largest node, but no more than the smallest has."""
    hosts, jobs = [each.host for each in placement.all], context.options.jobs
    slots = request.sharing or (jobs and ceil(jobs / len(hosts)))
    largest_share = max(host.cpus / (slots or default_slots(host)) for host in hosts)
    cpus = min(largest_share, *(host.cpus for host in hosts))
    return floor(cpus) if cpus >= 1 else max(floor(cpus * 1000), 1) / 1000  # Ray takes no fraction above 1


class _NodesGone(Exception):
    """Every node that a task may run on has died."""


@dataclass
class RemoteCellTask:
    """Sends one cell to a node, and stores its log and its result here."""

    context: RunContext
    request: CellRequest
    placement: Placement[RayNode]
    spec: Any  # the `RunSpec`, in Ray's store
    progress: ProgressReader
    monitor: NodeMonitor
    pinned: HostProfile | None = None

    def __post_init__(self) -> None:
        self._logger = CellLogger(self.context, self.request)
        self._index = FolderIndex(self.context.results)

    def run(self) -> tuple[Outcome, RayNode | None]:
        """The outcome, and the node that gave it."""
        context, job = self.context, self.request.job
        try:
            with self.progress.following(job.cell, context.listener):
                outcome, ran_on = self._run()
        except Exception as error:
            known = blank_outcome(job, self.placement.hosts[0].runtime_name, None)
            return error_outcome(context, known, self._logger, error), None
        return mark_expected(context, outcome), ran_on

    def _run(self) -> tuple[Outcome, RayNode]:
        context, job, activity = self.context, self.request.job, self._logger.activity
        self._logger.enter("source")
        snapshots = context.sources.snapshots(job.cell, activity)
        apex = upload(context.sources.apex(job.recipe.apex.ref, activity)) if job.recipe.apex else None
        self._logger.enter("environment")
        inputs = inputs_key(context.matrix, job, snapshots)  # only a node knows the environment as built
        with lock_result(context, inputs, activity):
            last_host, entries = self._index.entries_for(inputs)
            fields = {name: value for name, value in vars(self.request).items() if name != "job"}
            cpus = cpus_for(context, self.request, self.placement)
            message = RemoteRequest(job.cell, fields, tuple(map(upload, snapshots)), apex, entries, cpus)
            may_reuse = entries and not context.options.fresh
            response, ran_on = self._first_verdict(message, last_host if may_reuse else None)
            outcome = self._store_log(response, ran_on)
            for key, entry in response.changes.items():
                self._index.put(key, entry and replace(entry, host=outcome.host))
            if response.changes:
                self._index.supersede(inputs, outcome, response.changes)
        return outcome, ran_on

    def _first_verdict(self, message: RemoteRequest, last_host: str | None) -> tuple[RemoteResponse, RayNode]:
        """Tries other nodes after one that lives and fails. Ray itself tries again when a node or a worker is lost."""
        attempts = Attempts()
        newest: tuple[RemoteResponse, RayNode] | None = None
        while attempts.may_continue and (nodes := self._nodes_to_try(attempts, last_host)):
            if newest:
                self.context.results.set_aside(self._store_log(*newest))
            try:
                response = self._send(message, [each.id for each in nodes])
            except _NodesGone:
                continue
            ran_on = next(each for each in nodes if each.id == response.node)
            newest = response, ran_on
            if not may_go_better_elsewhere(response.outcome):
                attempts.settle(ran_on, response.outcome)
                break
            attempts.errors[ran_on] = response.outcome
        if not newest:
            gone = "Every node that could run it" if self.monitor.has_head else "Ray's head"
            raise InfrastructureError(f"{gone} is gone.", Category.NETWORK, hint="See `ray status`.")
        return newest

    def _nodes_to_try(self, attempts: Attempts, last_host: str | None) -> list[RayNode]:
        """The nodes among which Ray may choose: the pinned one, or one with a stored result, or else all that fit."""
        usable = [each for each in self.placement.all if each.id in self.monitor.alive and not each.is_dropped]
        left = [each for each in usable if each not in attempts.errors]
        pinned = [each for each in left if each is self.pinned]
        has_result = [each for each in left if each.name == last_host]
        return pinned or has_result or [each for each in left if each in self.placement.hosts] or left

    def _send(self, message: RemoteRequest, node_ids: Sequence[str]) -> RemoteResponse:
        def check_alive() -> None:
            if self.monitor.alive.isdisjoint(node_ids):  # Ray would keep the task waiting for them for ever
                raise _NodesGone

        task = _RUN.options(num_cpus=message.cpus, max_retries=_RAY_RETRIES, name=message.cell.id, **on(node_ids))
        reference = task.remote(self.spec, message, self.progress.board)
        try:
            response: RemoteResponse = wait_for(reference, self.context.cancellation, check_alive)
        except _NodesGone:
            ray.cancel(reference)
            raise
        except Interrupted:
            ray.cancel(reference)
            ray.wait([reference], timeout=_CLEAN_UP_SECONDS)
            raise
        except RayError as error:
            self.context.cancellation.sleep(_NEWS_SECONDS)
            check_alive()
            hint = "See `ray status`, and the nodes' logs."
            raise InfrastructureError(f"Ray: {last_line(error)}", hint=hint) from None
        return response

    def _store_log(self, response: RemoteResponse, ran_on: RayNode) -> Outcome:
        """Writes the response's log to the results folder, and returns its outcome under the node's name."""
        self._logger.log.close()
        if response.reused_log:
            self._index.copy_log(response.reused_log, self._logger.log_name)
        elif response.outcome.log:
            write_bytes(self.context.results.folder / self._logger.log_name, zlib.decompress(response.log))
        return replace(response.outcome, host=ran_on.name)
