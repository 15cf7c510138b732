"""What the cells that ran say about a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from orchestrator.errors import ExitCode
from orchestrator.execution.drafted import is_the_codes
from orchestrator.reproduction.case import Case
from orchestrator.reproduction.comparison import may_be_our_lack, may_match
from orchestrator.reproduction.trials import Trial
from orchestrator.scaffold.draft import Role
from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Run

Verdict = Literal["reproduced", "different-failure", "not-reproduced", "no-verdict"]

# A build that passes with another compiler, processor, package or source says nothing about the reporter's.
_DECISIVE_DIFFERENCES = ("compiler", "processor", "package", "source")


class Conclusion(NamedTuple):
    """A verdict, and the cell that it rests on."""

    verdict: Verdict
    reason: str  # a sentence with nothing of the report or the host in it
    trial: Trial


@dataclass(frozen=True)
class Reproduction:
    """The answer to a report."""

    verdict: Verdict
    reason: str
    matrix: Path
    run: Run
    cell: str  # the id of the cell that the verdict rests on
    reported_error: str | None
    bisect: Bisect | None
    reply: str
    reply_file: Path
    needs_force: bool  # the catalog calls the reporter's cell impossible, so a plain `run` skips it

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.OK if self.verdict == "reproduced" else ExitCode.UNEXPECTED

    def document(self) -> dict[str, Any]:
        paths = {"matrix": str(self.matrix), "reply_file": str(self.reply_file)}
        return vars(self) | paths | {"run": self.run.document(), "bisect": self.bisect and self.bisect.document()}


def conclude(case: Case, trials: Sequence[Trial]) -> Conclusion:
    """The verdict. Unless some cell has the reported error, it is that of the likeliest cell."""
    for trial in trials:
        if trial.match and not _may_be_our_doing(trial, trials):
            return Conclusion("reproduced", "A clean build fails with the same error.", trial)
    if unsure := next((each for each in trials if each.match), None):
        reason = "The same thing is missing here, but that may be only because nothing said to install it."
        return Conclusion("no-verdict", reason, unsure)
    return Conclusion(*_without_match(case, trials[0]), trials[0])


def _may_be_our_doing(trial: Trial, trials: Sequence[Trial]) -> bool:
    """Whether the error is an absence that neither the catalog nor a neighbour puts down to a version."""
    cause = trial.outcome.diagnosis
    is_explained = (cause and cause.breakage) or any(other.gets_past(trial) for other in trials)
    return bool(trial.match and may_be_our_lack(trial.match.seen, trial.outcome) and not is_explained)


def _without_match(case: Case, trial: Trial) -> tuple[Verdict, str]:
    draft, outcome, cause = case.draft, trial.outcome, trial.outcome.diagnosis
    if outcome.status in ("error", "skip"):
        return "no-verdict", "The reported setup could not be built here, which may not be the project's fault."
    if not case.errors:
        return "no-verdict", "The report has no error message to compare with. Please paste the whole log, as text."
    if outcome.status == "fail" and not (cause and is_the_codes(cause, outcome.stage)):
        return "no-verdict", "It stopped for want of something here, which the reporter's machine may have."
    if may_match(case.errors[0], trial.errors):
        return "no-verdict", "It fails with the same words, but the report does not show where. Please paste the log."
    if outcome.status == "fail":
        return "different-failure", "It fails here too, but not with the reported error."
    if draft.failed_step == "smoke" and not (outcome.status == "pass" and outcome.gpu):
        return "no-verdict", "It builds, but the reported error takes a run on a GPU, and there was none."
    if draft.failed_step == "smoke":
        return "no-verdict", "It passes the project's own tests on a GPU, but the reporter's program was not run."
    is_of_the_build = case.shows_failed_build or case.errors[0].is_of_a_build
    if not (draft.steps.check if draft.failed_step == "check" else is_of_the_build):
        return "no-verdict", "It builds, but the report does not say what to run to get its error."
    code = case.failing_code
    needs_proof = code and (draft.failed_step == "build" or code.error.row)  # an import was itself repeated
    if (
        code
        and needs_proof
        and (doubt := code.doubt(outcome.compiles, is_reporters_command=draft.steps.is_from_report))
    ):
        return "no-verdict", f"It builds, but {doubt}"
    if trial.cell.role is Role.NEAREST or any(each.kind in _DECISIVE_DIFFERENCES for each in draft.differences):
        return "no-verdict", "It builds, but only in a setup that differs too much from the reported one."
    return "not-reproduced", "A clean build does not have the reported error."
