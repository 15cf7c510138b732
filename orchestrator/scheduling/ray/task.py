"""One cell's way to a node and back."""

import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayError

from orchestrator.errors import Category, InfrastructureError, Interrupted
from orchestrator.execution.context import RunContext
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.outcomes import blank, errored
from orchestrator.execution.plan import Job
from orchestrator.execution.result_cache import inputs_key
from orchestrator.scheduling.placement import MOST_TRIES, is_about_host, lacks_image, may_go_better_elsewhere
from orchestrator.scheduling.ray import node
from orchestrator.scheduling.ray.client import NodeMonitor, last_line, on, wait_for
from orchestrator.scheduling.ray.messages import RemoteRequest, RemoteResponse, upload
from orchestrator.scheduling.ray.progress import Reader
from orchestrator.store.records import Outcome
from orchestrator.support.cache import locked
from orchestrator.support.files import write_bytes

_RUN = ray.remote(node.run)
_RETRIES = 3
_NEWS_SECONDS = 2  # for the roll to hear of a death
_CLEAN_UP_SECONDS = 60


@dataclass(frozen=True)
class Route:
    """`nodes` are the name of each that fits, by its id, and `spare` the last to try. `cpus` is what it asks for."""

    nodes: dict[str, str]
    spare: frozenset[str]
    runtime: str
    cpus: float
    compilers: int
    pinned: str | None = None


class _NodesGone(Exception):
    pass


class RemoteCellTask:
    """After `outcome`, `node` is the id of the one that gave it."""

    def __init__(
        self, context: RunContext, job: Job, route: Route, brief: Any, reader: Reader, roll: NodeMonitor
    ) -> None:
        self._context, self._job, self._route, self._brief, self._reader = context, job, route, brief, reader
        self._roll, self._tracker = roll, CellLogger(context, job.cell)
        self.node: str | None = None

    def outcome(self) -> Outcome:
        try:
            with self._reader.following(self._job.cell, self._context.listener):
                outcome = self._run()
        except Interrupted:
            raise
        except Exception as error:
            self._context.cancellation.check()
            outcome = errored(blank(self._job, self._route.runtime, None), self._tracker, error)
        return self._context.expecting(outcome)

    def _run(self) -> Outcome:
        context, job, activity, results = self._context, self._job, self._tracker.activity, self._context.results
        self._tracker.enter("source")
        snapshots = context.sources.snapshots(job.cell, activity)
        apex = upload(context.sources.apex(job.recipe.apex.ref, activity)) if job.recipe.apex else None
        self._tracker.enter("environment")
        inputs = inputs_key(context.matrix, job, snapshots)  # only a node knows the environment as built
        with locked(f"{results.folder.resolve()} {inputs}", activity, "a cell with the same inputs"):
            last_host, offers = results.offers_for(inputs)
            order = RemoteRequest(
                job.cell,
                context.options,
                context.log_prefix,
                tuple(map(upload, snapshots)),
                apex,
                offers,
                self._route.compilers,
            )
            reply = self._first_verdict(order, last_host if offers and not context.options.fresh else None)
            self.node, outcome = reply.node, self._keep_log(reply)
            for key, remembered in reply.remembered.items():
                results.remember(key, remembered and replace(remembered, host=outcome.host))
            if reply.remembered:
                results.supersede(inputs, outcome, reply.remembered)
        return outcome

    def _first_verdict(self, order: RemoteRequest, last_host: str | None) -> RemoteResponse:
        """Ray itself tries again when a node or a worker is lost. This is for a node that lives and fails."""
        errors: dict[str, Outcome] = {}
        reply = None
        while sum(not lacks_image(each) for each in errors.values()) < MOST_TRIES and (
            nodes := self._nodes_to_try(errors, last_host)
        ):
            if reply:
                self._context.results.set_aside(self._keep_log(reply))
            with suppress(_NodesGone):
                reply = self._send(order, nodes)
                if not may_go_better_elsewhere(reply.outcome):
                    break
                errors[reply.node] = reply.outcome
        if not reply:
            gone = "Every node that could run it" if self._roll.has_head else "Ray's head"
            raise InfrastructureError(f"{gone} is gone.", Category.NETWORK, hint="See `ray status`.")
        if reply.outcome.status != "error":
            self._roll.acquit(reply.node)
            for each, error in errors.items():
                self._roll.blame(each, error.diagnosis.line if error.diagnosis else "", is_strike=is_about_host(error))
        return reply

    def _nodes_to_try(self, tried: Collection[str], last_host: str | None) -> list[str]:
        route = self._route
        left = [each for each in route.nodes if each in self._roll.alive - self._roll.dropped and each not in tried]
        usual = [each for each in left if each not in route.spare]
        pinned = [each for each in left if each == route.pinned]
        return pinned or [each for each in left if route.nodes[each] == last_host] or usual or left

    def _send(self, order: RemoteRequest, nodes: Sequence[str]) -> RemoteResponse:
        def watch() -> None:
            """Ray would keep a task waiting for nodes that will never be back."""
            if self._roll.alive.isdisjoint(nodes):
                raise _NodesGone

        task = _RUN.options(num_cpus=self._route.cpus, max_retries=_RETRIES, name=order.cell.id, **on(nodes))
        reference = task.remote(self._brief, order, self._reader.board)
        try:
            reply: RemoteResponse = wait_for(reference, self._context.cancellation, watch)
        except _NodesGone:
            ray.cancel(reference)
            raise
        except Interrupted:
            ray.cancel(reference)
            ray.wait([reference], timeout=_CLEAN_UP_SECONDS)
            raise
        except RayError as error:
            self._context.cancellation.sleep(_NEWS_SECONDS)
            watch()
            hint = "See `ray status`, and the nodes' logs."
            raise InfrastructureError(f"Ray: {last_line(error)}", hint=hint) from None
        return reply

    def _keep_log(self, reply: RemoteResponse) -> Outcome:
        results, name = self._context.results, self._tracker.log_name
        self._tracker.log.close()
        if reply.stored_log:
            results.share_log(reply.stored_log, name)
        elif reply.outcome.log:
            write_bytes(results.folder / name, zlib.decompress(reply.log))
        return replace(reply.outcome, host=self._route.nodes[reply.node])
