"""A cell that is opened for a person, not for its steps. Nothing of it is stored."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace

from orchestrator.errors import InfrastructureError
from orchestrator.execution.context import OnHost
from orchestrator.execution.gpus import choose_gpus
from orchestrator.execution.instruments import Instruments
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.preparation import Prepared, fetch_sources, prepare
from orchestrator.runtimes.base import Workspace
from orchestrator.runtimes.gpus import Gpu
from orchestrator.store.results import Results
from orchestrator.support.activity import thread_pool
from orchestrator.support.cache import scratch_folder

_LIFETIME = 7 * 24 * 3600.0
_LOG_LINES_SHOWN = 30


@dataclass(frozen=True)
class CellSession:
    prepared: Prepared
    workspace: Workspace
    gpu: Gpu | None
    variables: dict[str, str] = field(repr=False)

    def shell(self, script: str | None) -> int:
        screen = {"TERM": os.environ["TERM"]} if "TERM" in os.environ and os.isatty(1) else {}
        return self.workspace.interact(script, screen | self.variables)


@contextmanager
def open_shell_session(context: OnHost, job: Job) -> Iterator[CellSession]:
    with ExitStack() as stack:
        tracker = CellLogger(replace(context, results=Results(stack.enter_context(scratch_folder()))), job.cell)
        stack.enter_context(closing(tracker.log))
        activity = tracker.activity
        with _explained(tracker):
            with thread_pool(
                1, context.cancellation
            ) as pool:  # so that Ctrl-C stops pulls and builds as it does in a run
                prepared = pool.submit(_prepare, context, job, tracker).result()
            gpu = stack.enter_context(context.lease(prepared.choice.gpus, activity)) if prepared.choice.gpus else None
            instruments = Instruments(context, prepared, activity)
            opened = context.runtime.open(instruments.environment, prepared.archives, _LIFETIME, activity, gpu)
            workspace = stack.enter_context(opened)
            instruments.install(workspace)  # so that a compiler does what it does in the build step
        variables = prepared.step_variables(context.compilers(), context.secrets) | instruments.variables("build")
        yield CellSession(prepared, workspace, gpu, variables)


def _prepare(context: OnHost, job: Job, tracker: CellLogger) -> Prepared:
    """A matrix with no smoke step gets a GPU too, but the target stays that of its steps."""
    prepared = prepare(context, job, fetch_sources(context, job, tracker), tracker)
    survey = context.runtime.survey_gpus(prepared.job.recipe, tracker.activity)
    choice = choose_gpus(context.planner.catalog, prepared.job, survey, force=context.options.force)
    return replace(prepared, choice=replace(choice, sm=prepared.choice.sm))


@contextmanager
def _explained(tracker: CellLogger) -> Iterator[None]:
    """The log is not kept, so a fault carries the end of it."""
    log = tracker.log
    try:
        yield
    except InfrastructureError as fault:
        log.close()
        lines = log.path.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:] if log.path.exists() else []
        message = "\n".join([*lines, log.redactor.text(str(fault))])
        raise InfrastructureError(message, fault.category, hint=log.redactor.text(fault.hint)) from None
