"""Makes a cell's `Outcome`, and compares it with the matrix's known failures."""

import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError, Interrupted, PullFailed
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext
from orchestrator.execution.verdict import make_diagnosis
from orchestrator.matrix.model import KnownFailure
from orchestrator.runtimes.base import Host
from orchestrator.store.log_search import failed_span, log_contains, no_verdict_title
from orchestrator.store.records import Outcome
from orchestrator.store.results import Results
from orchestrator.support.disks import is_full, is_out_of_space


def blank_outcome(job: Job, runtime: str, host: Host | None) -> Outcome:
    """What is known of a cell before it starts. As nothing has run, it is a `skip`."""
    outcome = Outcome(job.cell.id, dict(job.cell.axes), "skip", runtime=runtime, warnings=job.warnings)
    outcome = replace(outcome, resolved=job.resolved)
    return replace(outcome, host=host.name, machine=host.architecture, emulated=host.is_emulated) if host else outcome


def error_outcome(context: RunContext, known: Outcome, logger: CellLogger, error: Exception) -> Outcome:
    """The `error` of a cell whose work raised an exception. The log gets its cause, and is closed.

    After a cancellation it raises `Interrupted`, as the exception may only have come of that.
    """
    if isinstance(error, Interrupted):
        raise error
    context.cancellation.check()
    fault, log = _as_infrastructure_error(error, context.results), logger.log
    cause = make_diagnosis(fault.category, log.redactor.text(str(fault)), log.redactor.text(fault.hint))
    cause = replace(cause, pull_failed=isinstance(error, PullFailed))
    with suppress(OSError):  # the disk may be the trouble
        log.section(no_verdict_title(logger.stage))
        is_a_bug = not isinstance(error, InfrastructureError | OSError)
        log.write((traceback.format_exc() if is_a_bug else cause.line).encode(errors="replace"))
        log.close()
    return mark_expected(context, replace(logger.stamp(known), status="error", stage=logger.stage, diagnosis=cause))


def mark_expected(context: RunContext, outcome: Outcome) -> Outcome:
    """The outcome, with what the matrix's known failures say of it."""
    known = context.matrix.known_failure_for(outcome)
    as_expected = is_expected(outcome, known, context.results.folder)
    return replace(outcome, known_failure=known is not None, as_expected=as_expected)


def is_expected(outcome: Outcome, known: KnownFailure | None, results: Path) -> bool:
    if outcome.status in ("skip", "error"):
        return outcome.status == "skip"
    if not known:
        return outcome.status != "fail"
    if (
        outcome.status == "built" and not outcome.passed_on_cpu
    ):  # the failure may lie in the smoke step, which did not run
        return known.stage in (None, "smoke")
    if outcome.status != "fail" or known.stage not in (None, outcome.stage):
        return False
    if not known.log_contains:
        return True
    # Only the step that failed counts, and not the errors that it went past.
    log, cause = results / str(outcome.log), outcome.diagnosis
    span = failed_span(log, str(outcome.stage), cause.line_number if cause else None)
    return log_contains(log, known.log_contains, span)


def _as_infrastructure_error(error: Exception, results: Results) -> InfrastructureError:
    if isinstance(error, InfrastructureError):
        return error
    if is_out_of_space(error):
        if is_full(results.folder):
            return results.disk_full()
        return InfrastructureError(str(error), Category.DISK_FULL, hint="Free some space, or move CUDAMATRIX_CACHE.")
    if isinstance(error, OSError):
        return InfrastructureError(str(error))
    return InfrastructureError(f"{type(error).__name__}: {error}", hint="This is a bug in cudamatrix: report the log.")
