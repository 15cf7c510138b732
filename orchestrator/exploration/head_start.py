"""What earlier commands have left for `explore`: results that may be reused, and environments that are built."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from orchestrator.errors import InfrastructureError, InputError
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext
from orchestrator.execution.result_cache import inputs_key
from orchestrator.runtimes.base import Readiness, Runtime
from orchestrator.store.records import Run
from orchestrator.store.result_index import FolderIndex
from orchestrator.store.results import Results
from orchestrator.support.activity import Activity

_RUNS_SEARCHED = 30
_MAX_RECIPES_ASKED = 2000


def stored_cells(context: RunContext, jobs: Sequence[Job]) -> list[int]:
    """The positions of the jobs that the result cache will probably answer. Only asking for them makes that sure."""
    if context.options.fresh or context.options.repeat > 1:
        return []
    runs = list(_recent_runs(context.results))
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


def _recent_runs(results: Results) -> Iterator[Run]:
    for name in reversed(results.run_ids()[-_RUNS_SEARCHED:]):
        with suppress(InputError):  # a damaged record only costs its builds
            yield results.load(name)
