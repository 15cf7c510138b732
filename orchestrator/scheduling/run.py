"""Runs the cells of a matrix, and stores each outcome as it arrives."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from orchestrator.errors import InputError
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.execution.shards import with_inputs
from orchestrator.execution.sources import describe_source
from orchestrator.matrix.settings import settings_of
from orchestrator.scheduling.executor import Executor
from orchestrator.store.explorations import Exploration
from orchestrator.store.records import Outcome, Run, Shard, findings_of
from orchestrator.store.results import Results
from orchestrator.support.activity import thread_pool
from orchestrator.support.files import portable
from orchestrator.support.hashing import digest

_RUNS_SEARCHED = 10
_RESUMES_WITHIN = timedelta(days=1)


def run_jobs(
    context: RunContext,
    executor: Executor,
    jobs: Sequence[Job],
    shard: Shard | None = None,
    more: Callable[[Mapping[str, Outcome]], Sequence[Job]] = lambda _: (),
    conclude: Callable[[Run], Run] | None = None,
) -> Run:
    """Runs and stores the jobs. After Ctrl-C it returns the unfinished run, once nothing of it is left running.

    Whenever all jobs have ended, `more` is given the outcomes by their ids, and may add jobs to the run.
    With `conclude`, the run is one of `explore`, and is stored as that returns it.
    """
    matrix, results = context.matrix, context.results
    run = results.begin(
        matrix.name,
        steps=tuple(step.name for step in matrix.steps),
        scripts={step.name: digest(step.commands) for step in matrix.steps},
        settings=settings_of(matrix),
        planned=tuple(job.cell.id for job in jobs),
        resumes=_interrupted_run(results, matrix.name, shard, is_explored=bool(conclude)),
        exploration=Exploration() if conclude else None,
        file=portable(matrix.file),
        source=describe_source(matrix),
        only=matrix.only,
        shard=shard and with_inputs(shard, matrix, jobs, results.folder),
    )
    command_id, prefix, repeat = run.resumes or run.id, results.log_prefix(run), context.options.repeat
    planned = {job.cell.id: job.cell.axes for job in jobs}
    outcomes: dict[str, Outcome] = {}

    def run_all() -> None:
        if jobs or not conclude:
            collect(jobs)
        while added := more(outcomes):
            planned.update((job.cell.id, job.cell.axes) for job in added)
            results.save(replace(run, planned=tuple(planned)))
            collect(added)

    def collect(batch: Sequence[Job]) -> None:
        requests = [CellRequest(job, command_id, prefix, repeat, keep_in=f"runs/{run.id}") for job in batch]
        with closing(executor.run_all(context, requests)) as arriving:
            for outcome in arriving:
                outcomes[outcome.id] = outcome
                if not outcome.cached:  # that one is stored already
                    results.record(run, outcome)
                context.listener.finished(outcome)

    # In a thread, so that Ctrl-C reaches the work as a cancellation, and never in the middle of its bookkeeping.
    has_all_jobs = False  # between two lists of them, all that are planned have ended
    with suppress(KeyboardInterrupt), thread_pool(1, context.cancellation) as pool:
        pool.submit(run_all).result()
        has_all_jobs = True

    cells = tuple(outcomes[cell_id] for cell_id in planned if cell_id in outcomes)
    findings = tuple(findings_of(cells, planned))
    run = replace(run, planned=tuple(planned), cells=cells, findings=findings, host_troubles=executor.troubles)
    if conclude:
        return results.end(conclude(run), finished=has_all_jobs and len(cells) == len(planned))
    return results.end(run, finished=len(cells) == len(planned))


def _interrupted_run(results: Results, matrix: str, shard: Shard | None, *, is_explored: bool) -> str | None:
    """Where the newest such run was cut short within a day, the id of the run that began it."""
    with suppress(InputError):  # a damaged record only costs the resumption
        for run in map(results.load, reversed(results.run_ids()[-_RUNS_SEARCHED:])):
            if run.matrix == matrix and str(run.shard) == str(shard) and bool(run.exploration) == is_explored:
                first = run.resumes or run.id
                oldest = f"{datetime.now(timezone.utc) - _RESUMES_WITHIN:%Y%m%d-%H%M%S}"  # as an id starts
                is_cut_short = not run.finished or (run.exploration and run.exploration.is_out_of_budget)
                return first if is_cut_short and first >= oldest else None
    return None
