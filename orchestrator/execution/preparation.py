"""All that comes before a cell's first command: its source, its GPU and its environment."""

from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.environments.recipe import Apex, Recipe
from orchestrator.execution.added_libraries import with_libraries
from orchestrator.execution.gpus import GpuChoice, choose_gpus
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.runtimes.base import Environment, Runtime
from orchestrator.runtimes.gpus import GpuSurvey
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.records import BuildGpu
from orchestrator.support.activity import Activity

_EMULATED_SLOWDOWN = 10


@dataclass(frozen=True)
class Prepared:
    """A job on a host, with all that its steps need."""

    context: RunContext
    request: CellRequest
    job: Job  # the request's, with the toolkit that was found on this host
    runtime: Runtime
    environment: Environment
    snapshots: tuple[Snapshot, ...]
    variables: dict[str, str]
    choice: GpuChoice
    fetched: dict[str, str]  # versions that cannot be read inside the cell

    @property
    def archives(self) -> tuple[Path, ...]:
        return tuple(snapshot.archive for snapshot in self.snapshots)

    @property
    def is_cpu(self) -> bool:
        """Whether the cell has `cuda: cpu`, so that all its steps run with no GPU."""
        return self.job.recipe.stack.base.is_cpu

    @property
    def build_gpu(self) -> BuildGpu | None:
        """What the build step has for a GPU."""
        if not self.context.matrix.gpu_in_build or self.is_cpu:
            return None
        return "real" if self.choice.gpus else "simulated"

    @property
    def timeout(self) -> float:
        """The seconds that each step has."""
        return self.context.matrix.timeout * (_EMULATED_SLOWDOWN if self.runtime.host.is_emulated else 1)

    @property
    def warnings(self) -> tuple[str, ...]:
        refused = (warning for snapshot in self.snapshots for warning in snapshot.refused_patches)
        warnings = (*self.job.warnings, *refused, *self.environment.warnings)
        if self.build_gpu == "simulated":
            sm = self.choice.sm.architectures[-1]
            return (*warnings, f"the build had no GPU, so torch was made to describe one with sm {sm}.")
        return warnings


def fetch_sources(context: RunContext, runtime: Runtime, job: Job, logger: CellLogger) -> list[Snapshot]:
    logger.enter("environment")
    job.require_resolved()
    runtime.fetch_base(job.recipe, logger.activity)  # first, as an image that is gone makes all else needless
    logger.enter("source")
    return context.sources.snapshots(job.cell, logger.activity)


def prepare(
    context: RunContext, runtime: Runtime, request: CellRequest, snapshots: list[Snapshot], logger: CellLogger
) -> Prepared:
    """Chooses the job's GPU and target, and builds its environment."""
    job, activity = request.job, logger.activity
    logger.enter("environment")
    if job.requested.default_image and not runtime.has_containers:
        job = context.planner.without_image(job)
    job = context.planner.on_machine(job, runtime.host.architecture)
    base = job.recipe.stack.base
    names_its_toolkit = base.cuda and (job.requested["cuda"] or base.image)
    if not names_its_toolkit and (cuda := runtime.toolkit_of_base(job.recipe, activity)):
        job = context.planner.with_toolkit(job, cuda)
    job = with_libraries(job, request.libraries or ())

    survey = runtime.survey_gpus(job.recipe, activity) if context.matrix.uses_gpu and not base.is_cpu else GpuSurvey()
    choice = choose_gpus(context.planner.catalog, job, survey, force=context.options.force)
    variables = choice.sm.variables | job.variables

    recipe, fetched = with_apex(context, job.recipe, variables, activity)
    environment = runtime.prepare(recipe, activity)
    return Prepared(context, request, job, runtime, environment, tuple(snapshots), variables, choice, fetched)


def with_apex(
    context: RunContext, recipe: Recipe, variables: dict[str, str], activity: Activity, commit: str | None = None
) -> tuple[Recipe, dict[str, str]]:
    """The recipe with the checkout of its apex, if it has one. The commit is its version, as each calls itself 0.1."""
    if not recipe.apex:
        return recipe, {}
    checkout = context.sources.apex(commit or recipe.apex.ref, activity)
    apex = Apex(recipe.apex.ref, checkout.archive, variables["TORCH_CUDA_ARCH_LIST"])
    return replace(recipe, apex=apex), {"apex": str(checkout.commit)}
