"""One cell's way to a Ray node and back."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.errors import Category, InfrastructureError, Interrupted
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.outcomes import CellFacts, check_expectation, error_outcome
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.execution.result_cache import inputs_key, lock_result
from orchestrator.scheduling.placement import HostProfile
from orchestrator.scheduling.ray import node
from orchestrator.scheduling.ray.client import NodeMonitor, last_line, on, wait_for
from orchestrator.scheduling.ray.messages import RemoteRequest, RemoteResponse, upload
from orchestrator.scheduling.ray.progress import ProgressReader
from orchestrator.scheduling.retries import Attempts, HostHealth, may_go_better_elsewhere
from orchestrator.store.records import Outcome
from orchestrator.store.result_index import FolderIndex
from orchestrator.support.files import write_bytes

_RUN = ray.remote(node.run)
_RAY_RETRIES = 3
_NEWS_SECONDS = 2  # for the monitor to hear of a node's death
_CLEAN_UP_SECONDS = 60


class RayNode(HostHealth):
    """A node of the cluster, as the coordinator knows it."""

    def __init__(self, node_id: str, profile: HostProfile, gpus: int, began: float) -> None:
        super().__init__()
        self.id, self.name, self.profile, self.gpus = node_id, profile.host.name, profile, gpus
        self.began = began  # when we first reached it, by its own clock
        self.last_failure: str | None = None

    def record_failure(self, cause: str, *, is_strike: bool) -> None:
        super().record_failure(cause, is_strike=is_strike)
        self.last_failure = cause


@dataclass(frozen=True)
class Route:
    """The nodes that fit a cell, and the CPUs that it asks Ray for."""

    nodes: tuple[RayNode, ...]
    spare: tuple[RayNode, ...]  # for when `nodes` fail
    cpus: float
    pinned: RayNode | None = None


class _NodesGone(Exception):
    """Every node that a task may run on has died."""


class RemoteCellTask:
    """Sends one cell to a node, and stores its log and its result here. `spec` is the `RunSpec`, in Ray's store."""

    def __init__(
        self,
        context: RunContext,
        request: CellRequest,
        route: Route,
        spec: Any,
        progress: ProgressReader,
        monitor: NodeMonitor,
    ) -> None:
        self._context, self._request, self._route, self._spec = context, request, route, spec
        self._progress, self._monitor = progress, monitor
        self._logger, self._index = CellLogger(context, request), FolderIndex(context.results)

    def run(self) -> tuple[Outcome, RayNode | None]:
        """The outcome, and the node that gave it."""
        context, job = self._context, self._request.job
        try:
            with self._progress.following(job.cell, context.listener):
                outcome, ran_on = self._run()
        except Interrupted:
            raise
        except Exception as error:
            context.cancellation.check()
            facts = CellFacts.of(job, self._route.nodes[0].profile.runtime, None)
            return check_expectation(context, error_outcome(facts, self._logger, error, context.results)), None
        return check_expectation(context, outcome), ran_on

    def _run(self) -> tuple[Outcome, RayNode]:
        context, job, activity = self._context, self._request.job, self._logger.activity
        self._logger.enter("source")
        snapshots = context.sources.snapshots(job.cell, activity)
        apex = upload(context.sources.apex(job.recipe.apex.ref, activity)) if job.recipe.apex else None
        self._logger.enter("environment")
        inputs = inputs_key(context.matrix, job, snapshots)  # only a node knows the environment as built
        with lock_result(context, inputs, activity):
            last_host, entries = self._index.entries_for(inputs)
            fields = {name: value for name, value in vars(self._request).items() if name != "job"}
            message = RemoteRequest(job.cell, fields, tuple(map(upload, snapshots)), apex, entries, self._route.cpus)
            response, ran_on = self._first_verdict(
                message, last_host if entries and not context.options.fresh else None
            )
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
                self._context.results.set_aside(self._store_log(*newest))
            try:
                response = self._send(message, [each.id for each in nodes])
            except _NodesGone:
                continue
            ran_on = next(each for each in nodes if each.id == response.node)
            newest = response, ran_on
            if not may_go_better_elsewhere(response.outcome):
                attempts.settle(ran_on, response.outcome)
                break
            attempts = attempts.with_error(ran_on, response.outcome)
        if not newest:
            gone = "Every node that could run it" if self._monitor.has_head else "Ray's head"
            raise InfrastructureError(f"{gone} is gone.", Category.NETWORK, hint="See `ray status`.")
        return newest

    def _nodes_to_try(self, attempts: Attempts, last_host: str | None) -> list[RayNode]:
        """The nodes among which Ray may choose: the pinned one, or one with a stored result, or else all that fit."""
        route, alive = self._route, self._monitor.alive
        usable = [each for each in (*route.nodes, *route.spare) if each.id in alive and not each.is_dropped]
        left = [each for each in usable if each not in attempts.errors]
        pinned = [each for each in left if each is route.pinned]
        has_result = [each for each in left if each.name == last_host]
        return pinned or has_result or [each for each in left if each in route.nodes] or left

    def _send(self, message: RemoteRequest, node_ids: Sequence[str]) -> RemoteResponse:
        def check_alive() -> None:
            if self._monitor.alive.isdisjoint(node_ids):  # Ray would keep the task waiting for them for ever
                raise _NodesGone

        task = _RUN.options(num_cpus=message.cpus, max_retries=_RAY_RETRIES, name=message.cell.id, **on(node_ids))
        reference = task.remote(self._spec, message, self._progress.board)
        try:
            response: RemoteResponse = wait_for(reference, self._context.cancellation, check_alive)
        except _NodesGone:
            ray.cancel(reference)
            raise
        except Interrupted:
            ray.cancel(reference)
            ray.wait([reference], timeout=_CLEAN_UP_SECONDS)
            raise
        except RayError as error:
            self._context.cancellation.sleep(_NEWS_SECONDS)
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
            write_bytes(self._context.results.folder / self._logger.log_name, zlib.decompress(response.log))
        return replace(response.outcome, host=ran_on.name)
