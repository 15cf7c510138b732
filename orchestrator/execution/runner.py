"""Runs the cells of a matrix, and stores each outcome as it arrives."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from orchestrator.diagnosis.findings import find, observe
from orchestrator.environments.mirrors import apex_repository
from orchestrator.errors import InputError
from orchestrator.execution.context import Listener, RunContext, RunOptions
from orchestrator.execution.executor import Executor
from orchestrator.execution.plan import Job, Planner
from orchestrator.execution.result_cache import secrets_digest
from orchestrator.execution.sources import Sources, describe_source
from orchestrator.matrix.model import Matrix
from orchestrator.runtimes.host_settings import read_settings
from orchestrator.store.records import Outcome, Run
from orchestrator.store.results import Results
from orchestrator.support.activity import Cancellation, thread_pool
from orchestrator.support.files import portable
from orchestrator.support.redaction import url_secrets
from orchestrator.support.text import legible

_RUNS_SEARCHED = 10
_RESUMES_WITHIN = timedelta(days=1)


def open_context(matrix: Matrix, results: Results, options: RunOptions) -> RunContext:
    """With no observer and no place for logs yet."""
    secrets = {name: os.environ[name] for name in matrix.secrets if name in os.environ}
    for name, value in secrets.items():
        if legible(value) != value:
            raise InputError(f"The secret {name} is not UTF-8, so a container would get it altered. Pass it in base64.")
    settings, git_url = read_settings(), (matrix.source and matrix.source.git) or ""
    return RunContext(
        matrix=matrix,
        options=options,
        planner=Planner(matrix),
        sources=Sources(matrix, results.folder, settings, refresh=options.fresh),
        results=results,
        log_prefix="",
        listener=Listener(),
        cancellation=Cancellation(),
        secrets=secrets,
        secrets_digest=secrets_digest(secrets),
        hidden=(*secrets.values(), *settings.secrets, *url_secrets(f"{git_url} {apex_repository()}")),
    )


def run_matrix(context: RunContext, executor: Executor, jobs: list[Job]) -> Run:
    """After Ctrl-C it returns the unfinished run, once nothing of it is left running."""
    matrix, results = context.matrix, context.results
    outcomes: dict[str, Outcome] = {}
    steps, planned = tuple(step.name for step in matrix.steps), tuple(job.cell.id for job in jobs)
    resumes = _interrupted_run(results, matrix.name)
    run = results.begin(matrix.name, steps, planned, portable(matrix.file), describe_source(matrix), matrix.only)
    if resumes:
        run = results.end(replace(run, resumes=resumes), finished=False)
    context = replace(context, options=replace(context.options, run=resumes or run.id))

    def finished(outcome: Outcome) -> None:
        outcomes[outcome.id] = outcome
        if not outcome.cached:  # that one is stored already
            results.record(run, outcome)
        context.listener.finished(outcome)

    # In a thread, so that Ctrl-C reaches the work as a cancellation, and never in the middle of its bookkeeping.
    with suppress(KeyboardInterrupt), thread_pool(1, context.cancellation) as pool:
        pool.submit(executor.run_all, replace(context, log_prefix=results.log_prefix(run)), jobs, finished).result()

    cells = tuple(outcomes[cell] for cell in planned if cell in outcomes)
    findings = find(observe(cells, {job.cell.id: job.cell.axes for job in jobs}))
    run = replace(run, cells=cells, findings=tuple(findings), host_troubles=executor.troubles)
    return results.end(run, finished=len(cells) == len(jobs))


def _interrupted_run(results: Results, matrix: str) -> str | None:
    """Where the matrix's newest run was cut short within a day, the id of the run that began that work."""
    with suppress(InputError):  # a damaged record only costs the resumption
        for run in map(results.load, reversed(results.run_ids()[-_RUNS_SEARCHED:])):
            if run.matrix == matrix:
                first = run.resumes or run.id
                oldest = f"{datetime.now(timezone.utc) - _RESUMES_WITHIN:%Y%m%d-%H%M%S}"  # as an id starts
                return first if not run.finished and first >= oldest else None
    return None
