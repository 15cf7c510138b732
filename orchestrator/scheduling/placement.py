"""Which hosts may run a cell, as a pure function of what is known about them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

from orchestrator.catalog.model import Catalog
from orchestrator.errors import WORTH_ANOTHER_HOST, Category, InfrastructureError
from orchestrator.execution.context import RunContext
from orchestrator.execution.gpus import choose_gpus
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.outcomes import blank, errored
from orchestrator.execution.plan import Job
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.runtimes.gpus import GpuSurvey
from orchestrator.runtimes.registry import refusal
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity

# So many hosts may each give a cell an `error` before that stands.
MOST_TRIES = 3
# So many losses, or cells that failed only there, drop a host, unless it gives a verdict between them.
MOST_STRIKES = 3


@dataclass(frozen=True)
class HostProfile:
    """`survey` is None where no one has looked for GPUs, or could. `is_listed` marks one host among others."""

    runtime: str
    host: Host
    survey: GpuSurvey | None = None
    is_listed: bool = True


@dataclass(frozen=True)
class Placement:
    """Positions in the list of profiles. `spare` are for when those fail. With no `hosts`, `reason` says why."""

    hosts: tuple[int, ...] = ()
    spare: tuple[int, ...] = ()
    reason: str = ""


class _Fit(IntEnum):
    """A broken driver outranks none, so that it shows as an `error` and does not hide behind `built`."""

    NO_GPU = 0
    BROKEN = 1
    UNKNOWN = 2
    GPU = 3


def place(catalog: Catalog, job: Job, profiles: Sequence[HostProfile], *, force: bool = False) -> Placement:
    if job.skip and not (force and job.recipe.has_base):
        return Placement(reason=job.skip)
    objections = [objection(profile, job) for profile in profiles]
    fits = {at: _fit(catalog, job, profiles[at], force) for at, said in enumerate(objections) if not said}
    if not fits:
        names = {said: profile.host.name for said, profile in zip(objections, profiles, strict=True)}
        each = " ".join(f"On {name}: {said}" for said, name in list(names.items())[:3])
        return Placement(reason=str(objections[0]) if len(profiles) == 1 else f"no host is of its kind. {each}")
    best = [at for at, fit in fits.items() if fit == max(fits.values())]
    # One kind of CPU for all that it can serve, so that the table does not depend on which host was free.
    usual = tuple(at for at in best if profiles[at].host.architecture == profiles[best[0]].host.architecture)
    # A host that could not be probed may not be able to run the cell either.
    others = best if fits[best[0]] is not _Fit.UNKNOWN else fits
    return Placement(usual, tuple(at for at in others if at not in usual))


def objection(profile: HostProfile, job: Job) -> str | None:
    if profile.is_listed and profile.host.jetson and job.recipe.stack.base.l4t is None:
        return "a Jetson takes only `jetpack` cells."
    return refusal(profile.runtime, profile.host, job.recipe)


def kind_of(job: Job) -> object:
    """Jobs of one kind are placed alike."""
    return job.recipe, job.requested, job.cell.axes.get("gpu")


def may_go_better_elsewhere(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return bool(
        outcome.status == "error" and outcome.stage != "source" and cause and cause.category in WORTH_ANOTHER_HOST
    )


def lacks_image(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return bool(cause and (cause.category is Category.IMAGE_UNAVAILABLE or cause.pull_failed))


def is_about_host(error: Outcome) -> bool:
    """Whether other cells are likely to meet it there too."""
    return not (lacks_image(error) or (error.diagnosis and error.diagnosis.category is Category.OUT_OF_MEMORY))


def _fit(catalog: Catalog, job: Job, profile: HostProfile, force: bool) -> _Fit:
    if not profile.survey:
        return _Fit.UNKNOWN
    choice = choose_gpus(catalog, job, profile.survey, force=force)
    return _Fit.GPU if choice.gpus else _Fit.BROKEN if choice.broken else _Fit.NO_GPU


# MERGED Looks for a host's GPUs before its cells are chosen.
def lenders(context: RunContext, profile: HostProfile, jobs: Sequence[Job]) -> list[Job]:
    """A cell for each image in which the host could be probed. None, if no step needs a GPU."""
    if context.matrix.steps[-1].name != "smoke":
        return []
    fitting = (job for job in jobs if (context.options.force or not job.skip) and not objection(profile, job))
    return list({job.recipe.image: job for job in fitting if job.recipe.has_base}.values())


def survey(runtime: Runtime, jobs: Sequence[Job], activity: Activity) -> GpuSurvey | None:
    """In an image that the host has, if it has one."""
    for job in sorted(jobs, key=lambda job: -runtime.readiness(job.recipe))[:MOST_TRIES]:
        with suppress(InfrastructureError):
            return runtime.survey_gpus(job.recipe, activity)
    return None


# MERGED The outcome of a cell that no host will run.
_SEE_DOCTOR = "`cudamatrix doctor`, with the same --hosts or --ray, says what each host lacks."


def refused(
    context: RunContext, job: Job, profiles: Sequence[HostProfile], reason: str, silent: Sequence[str]
) -> Outcome:
    """A skip, unless one of the `silent` hosts might have run it."""
    if reason != job.skip and silent:
        return stranded(context, job, profiles, f"{', '.join(silent)} did not answer, and {reason}")
    if reason != job.skip and context.options.require_gpu:
        return _error(context, job, profiles, InfrastructureError(f"--require-gpu was given, but {reason}"))
    return context.expecting(replace(_blank(job, profiles), reason=reason))


def stranded(context: RunContext, job: Job, profiles: Sequence[HostProfile], why: str) -> Outcome:
    fault = InfrastructureError(f"No host is left for it: {why}", Category.NETWORK, hint=_SEE_DOCTOR)
    return _error(context, job, profiles, fault)


def _error(context: RunContext, job: Job, profiles: Sequence[HostProfile], fault: InfrastructureError) -> Outcome:
    tracker = CellLogger(context, job.cell)
    tracker.enter("environment")
    return context.expecting(errored(_blank(job, profiles), tracker, fault))


def _blank(job: Job, profiles: Sequence[HostProfile]) -> Outcome:
    return blank(job, profiles[0].runtime, profiles[0].host if len(profiles) == 1 else None)
