"""The one failure that a bisect hunts, and what an outcome says about it."""

import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.bisection.model import Verdict
from orchestrator.diagnosis.signatures import overlaps
from orchestrator.errors import Category, InputError
from orchestrator.matrix.model import STEP_NAMES
from orchestrator.store.records import Outcome
from orchestrator.store.searching import log_matches

ANY = "any"

# These come from the value that is tried, and would come again.
_UNTESTABLE = (Category.DEPENDENCY, Category.IMAGE_UNAVAILABLE, Category.CUDA_MISMATCH, Category.UNSUPPORTED_ARCH)

# The compiler and the linker say the same each time.
_COMPILE_ERRORS = (
    Category.COMPILE_ERROR,
    Category.MISSING_HEADER,
    Category.LINK_ERROR,
    Category.UNSUPPORTED_COMPILER,
    Category.UNSUPPORTED_ARCH,
)


def is_compile_error(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return outcome.status == "fail" and outcome.stage == "build" and bool(cause and cause.category in _COMPILE_ERRORS)


def check_match(match: str | None) -> None:
    try:
        re.compile(match or "")
    except (re.error, OverflowError) as error:
        raise InputError(
            f"--match: {match!r} is not a regular expression ({error}). Escape it, or give `any`."
        ) from None


def is_host_trouble(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return outcome.status == "error" and not (cause and cause.category in _UNTESTABLE and not cause.infrastructure)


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
        stopped = "smoke" if outcome.status == "built" else outcome.stage
        if self.example.stage not in STEP_NAMES or (self.match == ANY and outcome.status != "built"):
            return outcome.status == "built"
        if outcome.status == "error" and not is_host_trouble(outcome):  # it had other versions than were asked for
            return False
        return stopped in STEP_NAMES and STEP_NAMES.index(stopped) > STEP_NAMES.index(self.example.stage)
