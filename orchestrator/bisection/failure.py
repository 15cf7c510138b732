"""The one failure that a bisect hunts, and what an outcome says about it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.bisection.model import Verdict
from orchestrator.diagnosis.reader import diagnose, messages
from orchestrator.diagnosis.signatures import overlaps
from orchestrator.errors import COMPILER_ERRORS, UNTESTABLE_VALUE, InputError
from orchestrator.matrix.model import STEP_NAMES
from orchestrator.store.log_search import log_matches, step_output
from orchestrator.store.records import Outcome
from orchestrator.support.hashing import digest


# MERGED Errors that a step prints even when it passes, as when it looks for a feature. Every failure would share them.
class Tolerated:
    def __init__(self, results: Path) -> None:
        self._results = results
        self._messages: set[str] = set()

    def learn(self, good: Outcome, hunted: Outcome) -> bool:
        """Whether the good value's log, too, would pass for the failure that is hunted."""
        if not (good.log and hunted.stage and hunted.diagnosis):
            return False
        with step_output(self._results / good.log, hunted.stage) as (output, _):
            if not overlaps(diagnose(output, ignoring=self._messages), hunted.diagnosis):
                return False
            output.seek(0)
            new = messages(output) - self._messages
        self._messages |= new
        return bool(new)

    def left_out_of(self, outcome: Outcome) -> Outcome:
        """A failure with the cause that remains."""
        cause = outcome.diagnosis
        if not (self._messages and outcome.status == "fail" and outcome.log and cause and cause.line_number):
            return outcome
        with step_output(self._results / outcome.log, str(outcome.stage), cause.line_number) as (output, section):
            cause = diagnose(output, section.first_line, ignoring=self._messages)
        if not cause.errors:
            cause = replace(cause, signature=digest(cause.signature, section.ending)[:16])
        return replace(outcome, status="error" if cause.infrastructure else "fail", diagnosis=cause)


ANY = "any"


def is_compile_error(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return outcome.status == "fail" and outcome.stage == "build" and bool(cause and cause.category in COMPILER_ERRORS)


def check_match(match: str | None) -> None:
    try:
        re.compile(match or "")
    except (re.error, OverflowError) as error:
        raise InputError(
            f"--match: {match!r} is not a regular expression ({error}). Escape it, or give `any`."
        ) from None


def is_host_trouble(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return outcome.status == "error" and not (cause and cause.category in UNTESTABLE_VALUE and not cause.infrastructure)


@dataclass(frozen=True)
class Target:
    """`example` is the outcome at the bad end. `match` replaces its signature."""

    example: Outcome
    match: str | None
    results: Path

    def judge(self, outcome: Outcome) -> Verdict | None:
        """None where trouble with the host left the question open."""
        if outcome.status == "fail" and self._is_it(outcome):
            return "bad"
        if outcome.status == "pass" or self._got_past(outcome):
            return "good"
        return None if is_host_trouble(outcome) else "skip"

    def _is_it(self, outcome: Outcome) -> bool:
        if self.match:
            cause = outcome.diagnosis.line if outcome.diagnosis else ""
            pattern = re.compile(self.match)
            log = self.results / str(outcome.log)
            return self.match == ANY or bool(pattern.search(cause)) or log_matches(log, pattern, str(outcome.stage))
        ours, theirs = self.example.diagnosis, outcome.diagnosis
        return outcome.stage == self.example.stage and bool(ours and theirs and overlaps(ours, theirs))

    def _got_past(self, outcome: Outcome) -> bool:
        """Whether it passed the very step that fails at the bad end."""
        step = self.example.stage
        if step not in STEP_NAMES or (self.match == ANY and outcome.status != "built"):
            return outcome.status == "built"
        if is_host_trouble(outcome):  # the steps before the trouble still passed, as they do before a failure
            outcome = replace(outcome, status="fail")
        return outcome.passed(step)
