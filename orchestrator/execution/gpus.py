"""Which GPU suits a cell, and the lease that keeps one GPU to one cell."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from orchestrator.catalog.model import Catalog
from orchestrator.catalog.target_list import TargetList
from orchestrator.catalog.targets import (
    DEFAULT_SM,
    default_targets,
    needs_ptx,
    oldest_driver,
    runs_on,
    targets_for,
    torch_refuses,
    torch_release,
)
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
    """The GPUs on which a cell may run, and the targets that it compiles for."""

    gpus: tuple[Gpu, ...]  # of one model, so any of them gives the same result
    sm: TargetList
    reason: str = ""  # why there is none
    broken: bool = False  # whether that is a faulty driver
    refused: tuple[Sm, ...] = ()  # the targets that the cell's own torch or nvcc has turned down


def choose_gpus(
    catalog: Catalog, job: Job, survey: GpuSurvey, *, force: bool = False, refused: tuple[Sm, ...] = ()
) -> GpuChoice:
    """The GPUs that suit a job. `force` tries a driver that seems too old, as NVIDIA's compat packages can help."""
    release = torch_release(job.requested, job.recipe.stack.torch)

    def best(candidates: Sequence[Sm]) -> TargetList | None:
        usable = (sm for sm in candidates if sm not in refused and not torch_refuses(catalog, release, sm))
        return job.requested.sm or next(map(TargetList.bare, usable), None)

    defaults = default_targets(catalog, job.toolkits, job.recipe.stack.base.jetpack)
    fallback = best(defaults) or TargetList.bare([*defaults, DEFAULT_SM][0])
    objections = []
    for gpu in survey.gpus:
        objection = _objection(catalog, job, gpu, force=force)
        targets = best(targets_for(catalog, job.toolkits, gpu.sm)) if gpu.sm else fallback
        if targets and not objection:
            return GpuChoice(tuple(each for each in survey.gpus if each.model == gpu.model), targets, refused=refused)
        tool = f"torch {release}" if release and not refused else "the cell's torch or nvcc"
        objections.append(objection or f"{tool} knows no target for sm {gpu.sm}")
    if objections:
        reason = f"{objections[0]}: the host has {', '.join(dict.fromkeys(map(str, survey.gpus)))}"
    else:
        reason = survey.reason if survey.broken else f"no GPU ({survey.reason})"
    return GpuChoice((), fallback, reason, survey.broken, refused)


def _objection(catalog: Catalog, job: Job, gpu: Gpu, *, force: bool) -> str | None:
    model, sm = job.cell.axes.get("gpu"), job.requested.sm
    if (model and not is_model(gpu.model, model)) or (sm and not (gpu.sm and runs_on(catalog, sm, gpu.sm))):
        return "no GPU here suits " + " and ".join(filter(None, (model, f"sm {sm}" if sm else "")))
    nvcc, torch = job.found_cuda or job.recipe.stack.base.cuda, job.recipe.stack.torch
    by_ptx = bool(sm and gpu.sm and needs_ptx(catalog, sm, gpu.sm))
    for cuda in job.toolkits:
        # PTX reaches GPUs that are newer than its nvcc, but torch's own kernels do not.
        needs_machine_code = not by_ptx or (torch and torch.cuda == cuda)
        if gpu.sm and needs_machine_code and not targets_for(catalog, [cuda], gpu.sm):
            return f"CUDA {cuda} makes no code for sm {gpu.sm}"
        for_ptx = by_ptx and cuda == nvcc
        oldest = oldest_driver(catalog, cuda, for_ptx=for_ptx)
        if oldest and parts(gpu.driver) and parts(gpu.driver) < parts(oldest) and not force:
            return f"the driver is too old for {'the PTX of ' if for_ptx else ''}CUDA {cuda}, which needs {oldest}"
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
