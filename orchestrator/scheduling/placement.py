"""Which hosts may run a cell, and the result of a cell that none may."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

from orchestrator.catalog.model import Catalog
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.cell import CellResult
from orchestrator.execution.gpus import choose_gpus
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.outcomes import CellFacts, check_expectation, error_outcome
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.runtimes.gpus import GpuSurvey
from orchestrator.runtimes.registry import refusal
from orchestrator.scheduling.retries import MAX_TRIES
from orchestrator.support.activity import Activity


@dataclass(frozen=True)
class HostProfile:
    """What is known about a host, for choosing its cells."""

    runtime: str
    host: Host
    survey: GpuSurvey | None = None  # None where no one has looked for GPUs, or could
    is_listed: bool = True  # whether it is one of a hosts file or a cluster


@dataclass(frozen=True)
class Placement:
    """The hosts for a cell, as positions in the list of profiles."""

    hosts: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()  # for when `hosts` fail
    reason: str = ""  # why there is no host


class _Fit(IntEnum):
    """How well a host's GPUs suit a cell. A broken driver outranks none, so that it cannot hide behind `built`."""

    NO_GPU = 0
    BROKEN = 1
    UNKNOWN = 2
    GPU = 3


def place(catalog: Catalog, job: Job, profiles: Sequence[HostProfile], *, force: bool = False) -> Placement:
    """Chooses a job's hosts, as a pure function of what is known about them."""
    if job.skip and not (force and job.recipe.has_base):
        return Placement(reason=job.skip)
    objections = [_objection(profile, job) for profile in profiles]
    fits = {at: _fit(catalog, job, profiles[at], force) for at, objection in enumerate(objections) if not objection}
    if not fits:
        names = {objection: profile.host.name for objection, profile in zip(objections, profiles, strict=True)}
        each = " ".join(f"On {name}: {objection}" for objection, name in list(names.items())[:3])
        return Placement(reason=str(objections[0]) if len(profiles) == 1 else f"no host is of its kind. {each}")
    best = [at for at, fit in fits.items() if fit == max(fits.values())]
    # One kind of CPU for all that it can serve, so that the table does not depend on which host was free.
    usual = tuple(at for at in best if profiles[at].host.architecture == profiles[best[0]].host.architecture)
    # A host that could not be surveyed may not be able to run the cell either.
    others = best if fits[best[0]] is not _Fit.UNKNOWN else fits
    return Placement(usual, tuple(at for at in others if at not in usual))


def kind_of(job: Job) -> object:
    """A key that is equal for jobs that are placed alike."""
    return job.recipe, job.requested, job.cell.axes.get("gpu")


def jobs_for_survey(context: RunContext, profile: HostProfile, jobs: Sequence[Job]) -> list[Job]:
    """A job for each image in which the host's GPUs could be looked for. There is none if no step needs a GPU."""
    if context.matrix.steps[-1].name != "smoke":
        return []
    fitting = (job for job in jobs if (context.options.force or not job.skip) and not _objection(profile, job))
    return list({job.recipe.image: job for job in fitting if job.recipe.has_base}.values())


def survey_gpus(runtime: Runtime, jobs: Sequence[Job], activity: Activity) -> GpuSurvey | None:
    """Looks for a host's GPUs in one of the jobs' images, trying first those that it already has."""
    for job in sorted(jobs, key=lambda job: -runtime.readiness(job.recipe))[:MAX_TRIES]:
        with suppress(InfrastructureError):
            return runtime.survey_gpus(job.recipe, activity)
    return None


def refused(
    context: RunContext, request: CellRequest, profiles: Sequence[HostProfile], reason: str, silent: Sequence[str]
) -> CellResult:
    """The result of a cell that `place` found no host for: a `skip`, unless a `silent` host might have run it."""
    if reason != request.job.skip and silent:
        return stranded(context, request, profiles, f"{', '.join(silent)} did not answer, and {reason}")
    if reason != request.job.skip and context.options.require_gpu:
        return _error(context, request, profiles, InfrastructureError(f"--require-gpu was given, but {reason}"))
    return CellResult(check_expectation(context, replace(_facts(request, profiles).outcome("skip"), reason=reason)))


def stranded(context: RunContext, request: CellRequest, profiles: Sequence[HostProfile], why: str) -> CellResult:
    """The `error` of a cell whose hosts are all gone."""
    hint = "`cudamatrix doctor`, with the same --hosts or --ray, says what each host lacks."
    fault = InfrastructureError(f"No host is left for it: {why}", Category.NETWORK, hint=hint)
    return _error(context, request, profiles, fault)


def _objection(profile: HostProfile, job: Job) -> str | None:
    if profile.is_listed and profile.host.jetson and job.recipe.stack.base.l4t is None:
        return "a Jetson takes only `jetpack` cells."
    return refusal(profile.runtime, profile.host, job.recipe)


def _fit(catalog: Catalog, job: Job, profile: HostProfile, force: bool) -> _Fit:
    if not profile.survey:
        return _Fit.UNKNOWN
    choice = choose_gpus(catalog, job, profile.survey, force=force)
    if choice.gpus:
        return _Fit.GPU
    return _Fit.BROKEN if choice.broken else _Fit.NO_GPU


def _error(context: RunContext, request: CellRequest, profiles: Sequence[HostProfile], fault: Exception) -> CellResult:
    logger = CellLogger(context, request)
    logger.enter("environment")
    outcome = error_outcome(_facts(request, profiles), logger, fault, context.results)
    return CellResult(check_expectation(context, outcome))


def _facts(request: CellRequest, profiles: Sequence[HostProfile]) -> CellFacts:
    return CellFacts.of(request.job, profiles[0].runtime, profiles[0].host if len(profiles) == 1 else None)
