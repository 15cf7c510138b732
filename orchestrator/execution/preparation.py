"""All that comes before a cell's first command: its source, its GPU and its environment."""

from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.environments.recipe import Apex, Recipe
from orchestrator.execution.context import OnHost
from orchestrator.execution.gpus import GpuChoice, choose_gpus, target_variables
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.runtimes.base import Environment
from orchestrator.runtimes.gpus import GpuSurvey
from orchestrator.sources.snapshot import Snapshot


@dataclass(frozen=True)
class Prepared:
    """A job with all that its steps need. `fetched` are versions that the environment cannot tell."""

    job: Job
    environment: Environment
    snapshots: tuple[Snapshot, ...]
    variables: dict[str, str]
    choice: GpuChoice
    fetched: dict[str, str]

    @property
    def archives(self) -> tuple[Path, ...]:
        return tuple(snapshot.archive for snapshot in self.snapshots)

    def step_variables(self, compilers: int, secrets: dict[str, str]) -> dict[str, str]:
        jobs = self.variables.get("MAX_JOBS", str(compilers))
        defaults = {"MAX_JOBS": jobs, "CMAKE_BUILD_PARALLEL_LEVEL": jobs, "PYTHONUNBUFFERED": "1"}
        defaults["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"  # asking the index would cost the result its reuse
        return defaults | self.variables | secrets


def fetch_sources(context: OnHost, job: Job, tracker: CellLogger) -> list[Snapshot]:
    tracker.enter("environment")
    context.runtime.fetch_base(job.recipe, tracker.activity)  # first, as an image that is gone makes all else needless
    tracker.enter("source")
    return context.sources.snapshots(job.cell, tracker.activity)


def prepare(context: OnHost, job: Job, snapshots: list[Snapshot], tracker: CellLogger) -> Prepared:
    runtime, activity = context.runtime, tracker.activity
    tracker.enter("environment")
    job = _with_toolkit(context, job, tracker)
    survey = runtime.survey_gpus(job.recipe, activity) if context.matrix.steps[-1].name == "smoke" else GpuSurvey()
    choice = choose_gpus(context.planner.catalog, job, survey, force=context.options.force)
    variables = target_variables(choice.sm) | job.variables
    recipe, fetched = _with_apex(context, job.recipe, variables["TORCH_CUDA_ARCH_LIST"], tracker)
    return Prepared(job, runtime.prepare(recipe, activity), tuple(snapshots), variables, choice, fetched)


def _with_toolkit(context: OnHost, job: Job, tracker: CellLogger) -> Job:
    base = job.recipe.stack.base
    if base.cuda and (job.requested.cuda or base.image):
        return job
    cuda = context.runtime.toolkit_of_base(job.recipe, tracker.activity)
    return context.planner.with_toolkit(job, cuda) if cuda else job


def _with_apex(context: OnHost, recipe: Recipe, target: str, tracker: CellLogger) -> tuple[Recipe, dict[str, str]]:
    """Its version is always 0.1, so the commit stands for that."""
    if not recipe.apex:
        return recipe, {}
    checkout = context.sources.apex(recipe.apex.ref, tracker.activity)
    return replace(recipe, apex=Apex(recipe.apex.ref, checkout.archive, target)), {"apex": str(checkout.commit)}
