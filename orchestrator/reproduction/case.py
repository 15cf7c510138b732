"""A report made ready to run: its draft, its errors, the user's consent and the matrix file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.execution import reported
from orchestrator.reproduction import messages
from orchestrator.reproduction.consent import describe_draft, describe_target
from orchestrator.reproduction.coverage import FailingCode
from orchestrator.reproduction.issue import Issue
from orchestrator.reproduction.matrix_file import MatrixFile
from orchestrator.scaffold.bug_report.failure import shows_failed_build
from orchestrator.scaffold.draft import Draft, DraftCell, Role, Value
from orchestrator.scaffold.from_report import NO_SOURCE, Context, draft_from_report
from orchestrator.scheduling.connect import Target
from orchestrator.sources.git.command import Git
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_held, scratch_folder

# Shows lines and asks a question. It raises unless the answer is yes.
Confirm = Callable[[Sequence[str], str], None]


@dataclass(frozen=True)
class Case:
    """All that is known before the first cell runs."""

    draft: Draft
    errors: Sequence[messages.Message]  # of the report, its main one first
    file: MatrixFile
    shows_failed_build: bool  # the report has a build tool's last words
    failing_code: FailingCode | None  # None where it has no error

    @property
    def candidates(self) -> list[DraftCell]:
        return candidates(self.draft)


def candidates(draft: Draft) -> list[DraftCell]:
    """The cells that may be the reporter's, likeliest first. One that the catalog calls impossible is often the bug."""
    own = [DraftCell(draft.impossible, "The reporter's cell, which needs --force", Role.REPORTED)]
    return [*(own if draft.impossible else ()), draft.cells[0], *draft.alternatives]


def open_case(issue: Issue, folder: Path | None, output: Path | None, target: Target, confirm: Confirm) -> Case:
    """Drafts the cells, asks the user, and writes the draft. A source that only the report names is asked for first."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the project's repository, or leave it out.")
    file = MatrixFile.choose(issue, folder or Path(), output)
    agreed: list[list[str]] = []

    def before_fetch(source: str) -> None:
        if source != issue.repository:
            unread = draft_from_report(issue.text, project, Context(issue.repository, issue.date))
            agreed.append(_description(unread, target))
            confirm(agreed[-1], f"Fetch {source}, and go on?")

    with cache_held(), scratch_folder() as empty:
        project = folder or (empty if _is_another_project(issue, Path()) else Path())
        draft = draft_from_report(issue.text, project, Context(issue.repository, issue.date, Activity(), before_fetch))
    if draft.source == NO_SOURCE:
        raise InputError("The report names no repository or package. Name the project's folder after the report.")
    draft = replace(draft, name=f"{draft.name}-{issue.name}", untrusted=True)
    errors, report = messages.in_report(issue.text), messages.current_part(issue.text)
    code = FailingCode.of(errors[0], report) if errors else None
    if code and (words := reported.describe(code.places, (each.line for each in errors))):
        draft.steps.env[reported.VARIABLE] = Value(words, note=reported.NOTE)
    if (description := _description(draft, target)) not in agreed:
        confirm(description, "Run this?")
    file.write(draft, [*candidates(draft), *draft.cells[1:]])
    return Case(draft, errors, file, shows_failed_build(report), code)


def _description(draft: Draft, target: Target) -> list[str]:
    return [*describe_draft(draft, [*candidates(draft), *draft.cells[1:]]), *describe_target(target)]


def _is_another_project(issue: Issue, folder: Path) -> bool:
    """Whether the folder's remotes show that it is not the repository of the issue, or a fork of it."""
    if not issue.repository:
        return False
    urls = Git(folder, Activity()).ask("config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    return bool(urls) and _name(issue.repository) not in map(_name, urls)


def _name(url: str) -> str:
    return url.rstrip("/").removesuffix(".git").rpartition("/")[2].lower()
