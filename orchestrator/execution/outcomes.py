"""The outcomes of cells that got no verdict."""

import traceback
from contextlib import suppress
from dataclasses import replace

from orchestrator.errors import Category, InfrastructureError, PullFailed
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.verdict import make_diagnosis
from orchestrator.runtimes.base import Host
from orchestrator.store.records import Outcome
from orchestrator.store.results import Results
from orchestrator.support.disks import is_full, is_out_of_space


def blank(job: Job, runtime: str, host: Host | None) -> Outcome:
    """All that is known before the cell starts."""
    known = Outcome(job.cell.id, dict(job.cell.axes), "skip", runtime=runtime, warnings=job.warnings)
    return replace(known, host=host.name, machine=host.architecture) if host else known


def timed(known: Outcome, tracker: CellLogger) -> Outcome:
    timings = tracker.timings()
    log = tracker.log_name if tracker.log.path.exists() else None
    return replace(known, timings=timings, seconds=round(sum(timings.values()), 2), log=log)


def errored(known: Outcome, tracker: CellLogger, error: Exception) -> Outcome:
    """It also ends the log."""
    fault, log = _as_fault(error, tracker.results), tracker.log
    cause = make_diagnosis(fault.category, log.redactor.text(str(fault)), log.redactor.text(fault.hint))
    cause = replace(cause, pull_failed=isinstance(error, PullFailed))
    with suppress(OSError):  # the disk may be the trouble
        log.section(f"{tracker.stage}: no verdict")
        unforeseen = not isinstance(error, InfrastructureError | OSError)
        log.write((traceback.format_exc() if unforeseen else cause.line).encode(errors="replace"))
        log.close()
    return replace(timed(known, tracker), status="error", stage=tracker.stage, diagnosis=cause, as_expected=False)


def _as_fault(error: Exception, results: Results) -> InfrastructureError:
    if isinstance(error, InfrastructureError):
        return error
    if is_out_of_space(error):
        if is_full(results.folder):
            return results.disk_full()
        return InfrastructureError(str(error), Category.DISK_FULL, hint="Free some space, or move CUDAMATRIX_CACHE.")
    if isinstance(error, OSError):
        return InfrastructureError(str(error))
    return InfrastructureError(f"{type(error).__name__}: {error}", hint="This is a bug in cudamatrix: report the log.")
