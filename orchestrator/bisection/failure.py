"""The one failure that a bisect hunts, and what an outcome says about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.bisection.model import Answer, ProbeVerdict
from orchestrator.diagnosis.reader import diagnose, messages
from orchestrator.diagnosis.signatures import overlaps
from orchestrator.errors import COMPILER_ERRORS, UNTESTABLE_VALUE, Category, InputError
from orchestrator.matrix.model import STEP_NAMES
from orchestrator.store.bisects import Probe
from orchestrator.store.log_search import log_matches, step_output
from orchestrator.store.records import Outcome
from orchestrator.support.hashing import digest

_ANY = "any"  # the --match that makes every failure bad
# A draft turns some errors of the code into an `error`.
_OF_THE_VALUE = UNTESTABLE_VALUE | {Category.COMPILE_ERROR, Category.LINK_ERROR}


def is_sealed(outcome: Outcome) -> bool:
    """Whether the steps were seen to use nothing but their source and their image."""
    return not (outcome.reuse.doubt or outcome.reuse.host_files) and outcome.runtime == "docker"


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
    """Whether it is an `error` that does not come from the value that was tried."""
    cause = outcome.diagnosis
    return outcome.status == "error" and not (cause and cause.category in _OF_THE_VALUE and not cause.infrastructure)


@dataclass(frozen=True)
class TargetFailure:
    """The failure that is hunted."""

    example: Outcome  # that of the bad end
    match: str | None  # a pattern that takes the place of the example's errors
    results: Path

    @property
    def telling_error(self) -> str:
        """A compiler's message, without its place, that is enough to show this failure. Empty if there is none."""
        cause = None if self.match else self.example.diagnosis
        found = re.fullmatch(r"\S+: (error: .+)", cause.line if cause else "")
        return found[1] if found else ""

    def judge(self, outcome: Outcome) -> ProbeVerdict | None:
        """The verdict of an outcome. None where trouble with the host left the question open."""
        if outcome.status == "fail" and self._has_failure(outcome):
            return "bad"
        if outcome.status == "pass" or self._got_past(outcome):
            return "good"
        return None if is_host_trouble(outcome) else "skip"

    def _has_failure(self, outcome: Outcome) -> bool:
        if self.match:
            cause = outcome.diagnosis.line if outcome.diagnosis else ""
            pattern = re.compile(self.match)
            log = self.results / str(outcome.log)
            return self.match == _ANY or bool(pattern.search(cause)) or log_matches(log, pattern, str(outcome.stage))
        ours, theirs = self.example.diagnosis, outcome.diagnosis
        return outcome.stage == self.example.stage and bool(ours and theirs and overlaps(ours, theirs))

    def _got_past(self, outcome: Outcome) -> bool:
        """Whether it passed the very step that fails at the bad end."""
        step = self.example.stage
        if step not in STEP_NAMES or (self.match == _ANY and outcome.status != "built"):
            return outcome.status == "built"
        if is_host_trouble(outcome):  # the steps before the trouble still passed, as they do before a failure
            outcome = replace(outcome, status="fail")
        return outcome.passed(step)


class IgnoredErrors:
    """Errors that a step prints even when it passes, as when it looks for a feature. Every failure would share them."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._messages: set[str] = set()

    def learn(self, target: TargetFailure, probes: Sequence[Probe], answer: Answer) -> bool:
        """Whether a pass that the answer rests on looks like the target too. From then on its errors are ignored."""
        step, hunted = target.example.stage, target.example.diagnosis
        if target.match or not (step and hunted):
            return False
        passes = (each for each in probes if each.value in answer.rests_on and each.verdict == "good")
        for log in (each.outcome.log for each in passes if each.outcome.log and not each.replayed):
            with step_output(self._results / log, step) as (output, _):
                looks_bad = overlaps(diagnose(output, ignoring=self._messages, is_pasted=False), hunted)
                output.seek(0)
                if looks_bad and (new := messages(output) - self._messages):
                    self._messages |= new
                    return True
        return False

    def left_out_of(self, outcome: Outcome) -> Outcome:
        """The outcome, with the cause that remains once the ignored errors are left out."""
        cause = outcome.diagnosis
        if not (self._messages and outcome.status == "fail" and outcome.log and cause and cause.line_number):
            return outcome
        with step_output(self._results / outcome.log, str(outcome.stage), cause.line_number) as (output, section):
            cause = diagnose(output, section.first_line, ignoring=self._messages, is_pasted=False)
        if not cause.errors:
            cause = replace(cause, signature=digest(cause.signature, section.ending)[:16])
        return replace(outcome, status="error" if cause.infrastructure else "fail", diagnosis=cause)
