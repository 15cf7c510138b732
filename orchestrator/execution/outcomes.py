"""Makes a cell's `Outcome`, and compares it with the matrix's known failures."""

import traceback
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError, PullFailed
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext
from orchestrator.execution.verdict import make_diagnosis
from orchestrator.matrix.model import Cell, KnownFailure
from orchestrator.runtimes.base import Host
from orchestrator.store.log_search import failed_span, log_contains, no_verdict_title
from orchestrator.store.records import Outcome, Status
from orchestrator.store.results import Results
from orchestrator.support.disks import is_full, is_out_of_space


@dataclass
class CellFacts:
    """The fields of an `Outcome` that are known before any step runs. Each stage of the preparation adds some."""

    id: str
    axes: dict[str, str]
    warnings: tuple[str, ...]
    runtime: str
    host: str
    machine: str
    commit: str | None = None
    release: str | None = None
    files: str | None = None
    image: str | None = None
    environment: str | None = None

    @classmethod
    def of(cls, job: Job, runtime: str, host: Host | None) -> "CellFacts":
        name, machine = (host.name, host.architecture) if host else ("", "")
        return cls(job.cell.id, dict(job.cell.axes), job.warnings, runtime, name, machine)

    def outcome(self, status: Status, logger: CellLogger | None = None) -> Outcome:
        """A new outcome, with the logger's times and log."""
        if not logger:
            return Outcome(status=status, **vars(self))
        timings = logger.timings()
        log = logger.log_name if logger.log.path.exists() else None
        return Outcome(status=status, timings=timings, seconds=round(sum(timings.values()), 2), log=log, **vars(self))

    def reused(self, stored: Outcome, log_name: str) -> Outcome:
        """A stored outcome as this cell's. It still names the host that ran the steps."""
        return replace(stored, **vars(replace(self, host=stored.host)), log=log_name, cached=True)


def error_outcome(facts: CellFacts, logger: CellLogger, error: Exception, results: Results) -> Outcome:
    """The `error` of a cell whose work raised an exception. The log gets its cause, and is closed."""
    fault, log = _as_infrastructure_error(error, results), logger.log
    cause = make_diagnosis(fault.category, log.redactor.text(str(fault)), log.redactor.text(fault.hint))
    cause = replace(cause, pull_failed=isinstance(error, PullFailed))
    with suppress(OSError):  # the disk may be the trouble
        log.section(no_verdict_title(logger.stage))
        is_a_bug = not isinstance(error, InfrastructureError | OSError)
        log.write((traceback.format_exc() if is_a_bug else cause.line).encode(errors="replace"))
        log.close()
    return replace(facts.outcome("error", logger), stage=logger.stage, diagnosis=cause)


def check_expectation(context: RunContext, outcome: Outcome) -> Outcome:
    """The outcome, with what the matrix's known failures say of it."""
    known = context.matrix.known_failure_for(Cell(outcome.id, outcome.axes))
    return with_expectation(outcome, known, context.results.folder)


def with_expectation(outcome: Outcome, known: KnownFailure | None, results: Path) -> Outcome:
    return replace(outcome, known_failure=known is not None, as_expected=_is_expected(outcome, known, results))


def _is_expected(outcome: Outcome, known: KnownFailure | None, results: Path) -> bool:
    if outcome.status in ("skip", "error"):
        return outcome.status == "skip"
    if not known:
        return outcome.status != "fail"
    if outcome.status == "built":  # the failure may lie in the smoke step, which did not run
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
