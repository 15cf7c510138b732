"""Compares an outcome with the matrix's known failures."""

from dataclasses import replace
from pathlib import Path

from orchestrator.matrix.model import KnownFailure
from orchestrator.store.log_search import failed_span, log_contains
from orchestrator.store.records import Outcome


def with_expectation(outcome: Outcome, known: KnownFailure | None, results: Path) -> Outcome:
    return replace(outcome, known_failure=known is not None, as_expected=_as_expected(outcome, known, results))


def _as_expected(outcome: Outcome, known: KnownFailure | None, results: Path) -> bool:
    if outcome.status in ("skip", "error"):
        return outcome.status == "skip"
    if not known:
        return outcome.status != "fail"
    if outcome.status == "built":  # the failure may lie in the smoke step, which did not run
        return known.stage in (None, "smoke")
    return (
        outcome.status == "fail"
        and known.stage in (None, outcome.stage)
        and (not known.log_contains or _failed_with(outcome, known.log_contains, results))
    )


def _failed_with(outcome: Outcome, text: str, results: Path) -> bool:
    """Whether the step that failed printed the text, other than in an error that it went past."""
    log, cause = results / str(outcome.log), outcome.diagnosis
    return log_contains(log, text, failed_span(log, str(outcome.stage), cause.line_number if cause else None))
