"""What earlier commands have left for `explore`: results that may be reused, failures, and built environments."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from orchestrator.errors import InfrastructureError, InputError
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext
from orchestrator.execution.result_cache import inputs_key
from orchestrator.exploration.space import Cells
from orchestrator.runtimes.base import Readiness, Runtime
from orchestrator.store.result_index import FolderIndex
from orchestrator.support.activity import Activity

_RUNS_SEARCHED = 30
_MAX_RECIPES_ASKED = 2000


def stored_cells(context: RunContext, jobs: Sequence[Job]) -> list[int]:
    """The positions of the jobs that the result cache will probably answer. Only asking for them makes that sure."""
    if context.options.fresh or context.options.repeat > 1:
        return []
    runs = list(context.results.recent_runs(_RUNS_SEARCHED))
    earlier = {name for run in runs for name in run.planned}
    # The run that is going on comes first. Results in doubt are reused only by the command that made them.
    command = runs[0].resumes if runs else None
    index, activity, found = FolderIndex(context.results), Activity(cancellation=context.cancellation), []
    for position, job in enumerate(jobs):
        if job.cell.id in earlier:
            context.cancellation.check()
            with suppress(InfrastructureError, InputError):  # the cell says what is wrong, if it is ever run
                key = inputs_key(context.matrix, job, context.sources.snapshots(job.cell, activity))
                conditions = [each.reuse for each in index.entries_for(key)[1].values()]
                if any(not each.doubt or each.command == command for each in conditions):
                    found.append(position)
    return found


def suspects(context: RunContext, jobs: Sequence[Job]) -> list[Cells]:
    """The cells of each entry of `known_failures`, and those of each failure that no later pass has undone.

    The search could miss a narrow one, and would then infer the opposite of what its user has been told.
    """
    matrix, found = context.matrix, defaultdict[object, Cells](int)
    failures: dict[str, object] = {}
    for run in reversed([run for run in context.results.recent_runs(_RUNS_SEARCHED) if run.matrix == matrix.name]):
        for cell in run.cells:
            if cell.status == "fail":
                failures[cell.id] = (cell.stage, cell.diagnosis and cell.diagnosis.signature)
            elif cell.status == "pass":
                failures.pop(cell.id, None)
    for position, job in enumerate(jobs):
        known = matrix.known_failure_for(job.cell)
        for reason in filter(None, (known and id(known), failures.get(job.cell.id))):
            found[reason] |= 1 << position
    return list(found.values())


def ready_cells(runtimes: Sequence[Runtime], jobs: Sequence[Job]) -> list[int]:
    """The positions of the jobs whose environment some host has. With very many environments, none is asked for."""
    recipes = {id(job.recipe): job.recipe for job in jobs}
    if len(recipes) > _MAX_RECIPES_ASKED:
        return []
    ready = {
        key
        for key, recipe in recipes.items()
        if any(runtime.readiness(recipe) is Readiness.ENVIRONMENT for runtime in runtimes)
    }
    return [position for position, job in enumerate(jobs) if id(job.recipe) in ready]
