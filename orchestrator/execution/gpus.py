"""Which GPU suits a cell, and the lease that keeps one GPU to one cell."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.targets import default_target, oldest_driver, target_for
from orchestrator.catalog.versions import Sm, parts
from orchestrator.execution.plan import Job
from orchestrator.runtimes.base import Runtime
from orchestrator.runtimes.gpus import Gpu, GpuSurvey
from orchestrator.runtimes.registry import remove_leftovers
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked_any
from orchestrator.support.hashing import digest

# Holds one of these GPUs of a runtime for the length of a block.
Lease = Callable[[Runtime, Sequence[Gpu], Activity], AbstractContextManager[Gpu]]


@dataclass(frozen=True)
class GpuChoice:
    """The GPUs on which a cell may run, and the target that it compiles for."""

    gpus: tuple[Gpu, ...]  # of one model, so any of them gives the same result
    sm: Sm
    reason: str = ""  # why there is none
    broken: bool = False  # whether that is a faulty driver


def choose_gpus(catalog: Catalog, job: Job, survey: GpuSurvey, *, force: bool = False) -> GpuChoice:
    """The GPUs that suit a job. `force` tries a driver that seems too old, as NVIDIA's compat packages can help."""
    fallback = job.requested.sm or default_target(catalog, job.toolkits, job.recipe.stack.base.jetpack)
    objections = {gpu: _objection(catalog, job, gpu, force=force) for gpu in survey.gpus}
    if first := next((gpu for gpu, objection in objections.items() if not objection), None):
        target = job.requested.sm or (first.sm and target_for(catalog, job.toolkits, first.sm))
        return GpuChoice(tuple(gpu for gpu in survey.gpus if gpu.model == first.model), target or fallback)
    if survey.gpus:
        reason = f"{next(iter(objections.values()))}: the host has {', '.join(dict.fromkeys(map(str, survey.gpus)))}"
    else:
        reason = survey.reason if survey.broken else f"no GPU ({survey.reason})"
    return GpuChoice((), fallback, reason, survey.broken)


def _objection(catalog: Catalog, job: Job, gpu: Gpu, *, force: bool) -> str | None:
    model, sm = job.cell.axes.get("gpu"), job.requested.sm
    if (model and not is_model(gpu.model, model)) or (sm and not (gpu.sm and sm.runs_on(gpu.sm))):
        return "no GPU here suits " + " and ".join(filter(None, (model, f"sm {sm}" if sm else "")))
    for cuda in job.toolkits:
        if gpu.sm and not target_for(catalog, [cuda], gpu.sm):
            return f"CUDA {cuda} makes no code for sm {gpu.sm}"
        oldest = oldest_driver(catalog, cuda)
        if oldest and parts(gpu.driver) and parts(gpu.driver) < parts(oldest) and not force:
            return f"the driver is too old for CUDA {cuda}, which needs {oldest}"
    return None


def is_model(name: str, wanted: str) -> bool:
    """Whether a GPU's name has the wanted words. They are whole words, so that A10 is not an A100."""
    return set(re.findall(r"[a-z0-9]+", wanted.lower())) <= set(re.findall(r"[a-z0-9]+", name.lower()))


@contextmanager
def lease(runtime: Runtime, gpus: Sequence[Gpu], activity: Activity) -> Iterator[Gpu]:
    """Holds one of the GPUs. A holder that is killed leaves its step running, so the next holder ends that first."""
    host = runtime.host
    names = [f"gpu of {host.name}" if host.jetson else f"gpu {gpu.uuid}" for gpu in gpus]  # a Jetson's has no id
    with locked_any(names, activity, "a GPU") as index:
        in_use = cache_folder("locks", "leases") / digest(names[index])[:32]
        if in_use.exists():
            remove_leftovers(runtime)
        in_use.touch()
        try:
            yield gpus[index]
        finally:
            in_use.unlink(missing_ok=True)
