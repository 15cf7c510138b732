"""What a fix found, as `--json` prints it and as its folder in the results keeps it."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import TypeAdapter

from orchestrator.errors import ExitCode
from orchestrator.store.records import FORMAT, Outcome

# Why a cell ran: as it is, with the rewrites so far, or as another cell before and after the patch.
Purpose = Literal["failing", "rewritten", "other", "other-patched"]
Place = Literal["source", "files"]  # the top of the source, or the matrix file's folder


@dataclass(frozen=True)
class Attempt:
    """One run of a cell."""

    purpose: Purpose
    outcome: Outcome


@dataclass(frozen=True)
class Change:
    """What one rule did."""

    rule: str
    summary: str
    files: tuple[str, ...]
    notes: tuple[str, ...] = ()  # what the user gives up, or should check


@dataclass(frozen=True)
class Fix:
    """The answer of `fix`."""

    id: str
    matrix: str
    verdict: Literal["fixed", "not-fixed"]
    reason: str  # the verdict, in a sentence
    patch: str | None  # the path of the file
    rules: tuple[str, ...]  # in the order of their first use
    changes: tuple[Change, ...]
    kernel_ran: bool  # whether the patched cell launched one of its kernels
    nearest: dict[str, str] | None  # the axes of a cell that works with no patch
    attempts: tuple[Attempt, ...]
    applies_in: Place | None = None  # None where only the `patches` key can apply it
    format: int = FORMAT

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.OK if self.verdict == "fixed" else ExitCode.UNEXPECTED

    def outcomes(self, purpose: Purpose) -> list[Outcome]:
        return [each.outcome for each in self.attempts if each.purpose == purpose]

    def document(self) -> dict[str, Any]:
        return dict(TypeAdapter(Fix).dump_python(self, mode="json"))


def launched_in(outcome: Outcome) -> int:
    """How many kernels a cell that passed was seen to launch."""
    return outcome.kernels.launched if outcome.status == "pass" and outcome.kernels else 0
