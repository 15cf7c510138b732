"""The tasks, as a node runs them: the same pipeline as anywhere, on the node's own runtime."""

import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ray

from orchestrator import __version__
from orchestrator.cleanup.limit import keep_to_limit
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.cell import run_cell
from orchestrator.execution.context import RunContext
from orchestrator.execution.gpus import lease
from orchestrator.execution.plan import Job, Planner
from orchestrator.execution.sources import Sources
from orchestrator.matrix.model import Cell, Located, Matrix
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.runtimes.gpus import Gpu, GpuSurvey
from orchestrator.runtimes.local.workspace import unpack_archive
from orchestrator.runtimes.registry import choose_runtime, remove_leftovers
from orchestrator.scheduling import placement
from orchestrator.scheduling.ray.client import living, on, this_node, wait_for
from orchestrator.scheduling.ray.messages import RemoteRequest, RemoteResponse, RunSpec
from orchestrator.scheduling.ray.progress import Poster
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.records import Outcome
from orchestrator.store.results import Results
from orchestrator.support.activity import Activity, Cancellation, thread_pool
from orchestrator.support.cache import cache_folder, cache_held, locked, scratch_folder
from orchestrator.support.files import read_cached_json, write_json
from orchestrator.support.hashing import digest


# MERGED Takes a GPU from Ray for the smoke step alone, so that other work may have it while a cell builds.
class _Holder:
    def assigned(self) -> str:
        return str(ray.get_gpu_ids()[0])


def see_rays_gpus() -> None:
    """Ray may hide all GPUs from a task that asked for none. A node that offers none has none for us either."""
    if not living()[this_node()]["Resources"].get("GPU"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        del os.environ["CUDA_VISIBLE_DEVICES"]


@contextmanager
def lease_from_ray(runtime: Runtime, gpus: Sequence[Gpu], activity: Activity) -> Iterator[Gpu]:
    activity.progress("waiting for a GPU")
    holder: Any = ray.remote(_Holder).options(num_cpus=0, num_gpus=1, **on([this_node()])).remote()
    try:
        name = wait_for(holder.assigned.remote(), activity.cancellation)
        if not (given := [gpu for gpu in gpus if gpu.is_called(name)]):
            raise InfrastructureError(
                f"Ray assigned GPU {name}, which is not one of the node's {gpus[0].model}.",
                Category.DRIVER,
                hint="Ray takes a node's GPUs to be alike. Start it with CUDA_VISIBLE_DEVICES set to one model's.",
            )
        with lease(runtime, given, activity) as gpu:
            yield gpu
    finally:
        ray.kill(holder)


_WAKE_SECONDS = 0.2
_runtimes: dict[tuple[str, bool], Runtime] = {}


def describe(runtime_name: str) -> tuple[str, str, Host, float]:
    """The release of cudamatrix, the runtime, the host and its time."""
    with cache_held() as now, closing(choose_runtime(runtime_name)[0]) as runtime:
        remove_leftovers(runtime)
        return __version__, runtime.name, runtime.host, now


def sweep(runtime_name: str, began: float) -> None:
    with closing(choose_runtime(runtime_name)[0]) as runtime:
        remove_leftovers(runtime)
        keep_to_limit([runtime], began)


def survey(brief: RunSpec, cells: Sequence[Cell]) -> GpuSurvey | None:
    with cache_held(), _matrix_here(brief) as matrix:
        return placement.survey(
            _runtime(brief, refresh=brief.refresh), list(map(Planner(matrix).job, cells)), Activity()
        )


def run(brief: RunSpec, order: RemoteRequest, board: Any) -> RemoteResponse:
    """`ray.cancel` arrives as Ctrl-C does, but only once the main thread wakes."""
    with cache_held(), _matrix_here(brief) as matrix, scratch_folder() as scratch, ExitStack() as stack:
        planner, results, cancellation = Planner(matrix), _Offers(scratch, order.offers), Cancellation()
        (scratch / order.log_prefix).mkdir(parents=True, exist_ok=True)
        job = planner.job(order.cell)
        runtime = _runtime(brief, refresh=brief.refresh and stack.enter_context(_is_first(brief, job)))
        remove_leftovers(runtime)  # Ray may be running this again, after the death of a worker
        context = RunContext(
            matrix=matrix,
            options=order.options,
            planner=planner,
            sources=_Landed(order),
            results=results,
            log_prefix=order.log_prefix,
            listener=Poster(board),
            cancellation=cancellation,
            secrets=brief.secrets,
            secrets_digest=brief.secrets_digest,
            hidden=brief.hidden,
        ).on(runtime, lambda: min(order.compilers, runtime.host.compilers))
        with thread_pool(1, cancellation) as pool:
            future = pool.submit(run_cell, replace(context, lease=partial(lease_from_ray, runtime)), job)
            while not wait([future], _WAKE_SECONDS).done:
                pass
        outcome = future.result()
        log = (scratch / outcome.log).read_bytes() if outcome.log and not outcome.cached else b""
        return RemoteResponse(this_node(), outcome, zlib.compress(log, 1), results.stored_log, results.remembered)


def _runtime(brief: RunSpec, *, refresh: bool) -> Runtime:
    """Ray keeps a worker for many tasks, and what a runtime has learnt holds for one command."""
    see_rays_gpus()
    if (key := (brief.id, refresh)) not in _runtimes:
        while _runtimes:
            _runtimes.popitem()[1].close()
        _runtimes[key] = choose_runtime(brief.runtimes[this_node()], refresh=refresh)[0]
    return _runtimes[key]


@contextmanager
def _is_first(brief: RunSpec, job: Job) -> Iterator[bool]:
    """Whether this cell is the one to refresh its environment on this node. The others wait for it."""
    key = digest(job.recipe.dockerfile)
    record = cache_folder("locks", "refreshed") / f"{key}.json"
    with locked(f"refresh {key}", Activity()):
        if read_cached_json(record) != brief.id:
            yield True
            write_json(record, brief.id)
            return
    yield False


@contextmanager
def _matrix_here(brief: RunSpec) -> Iterator[Matrix]:
    matrix = brief.matrix
    with scratch_folder() as scratch:
        if matrix.catalog:
            matrix = replace(matrix, catalog=scratch / "catalog.yaml")
            (scratch / "catalog.yaml").write_bytes(brief.catalog)
        if brief.beside and (template := matrix.environment.template):
            (scratch / "template").mkdir()
            unpack_archive(brief.beside.download().archive, scratch / "template", Activity())
            moved = Located(str(scratch / "template" / Path(template.text).name), template.where)
            matrix = replace(matrix, environment=replace(matrix.environment, template=moved))
        yield matrix


class _Landed(Sources):
    def __init__(self, order: RemoteRequest) -> None:
        self._order = order

    def snapshots(self, cell: Cell, activity: Activity) -> list[Snapshot]:
        return [each.download() for each in self._order.snapshots]

    def apex(self, ref: str, activity: Activity) -> Snapshot:
        assert self._order.apex
        return self._order.apex.download()


class _Offers(Results):
    """Stands for the coordinator's store, and notes what it should be told."""

    def __init__(self, folder: Path, offers: dict[str, Outcome]) -> None:
        super().__init__(folder)
        self._offers = offers
        self.remembered: dict[str, Outcome | None] = {}
        self.stored_log: str | None = None

    def recall(self, key: str) -> Outcome | None:
        return self._offers.get(key)

    def remember(self, key: str, outcome: Outcome | None) -> None:
        self.remembered[key] = outcome

    def share_log(self, old: str, new: str) -> None:
        self.stored_log = old
        (self.folder / new).touch()  # the coordinator has it, and judges known failures again
