"""Applies the rules that know a failure to a project's files."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.versions import parts
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.rewrites import includes, properties, standard, targets
from orchestrator.rewrites.errors import Error, lines_of, read_errors
from orchestrator.rewrites.patterns import apply_edit
from orchestrator.rewrites.project import Project
from orchestrator.rewrites.rules import Rule, all_rules


@dataclass(frozen=True)
class Failure:
    """A failed step of a cell."""

    cause: Diagnosis
    log: str  # the whole output of the step
    versions: Mapping[str, str]  # as in `Outcome.versions`
    sm: tuple[str, ...]  # the targets that the cell asks for; may be empty


@dataclass(frozen=True)
class Rewrite:
    """What one rule changed."""

    rule: Rule
    files: dict[str, bytes]  # the whole new content of each, with what the rewrites before this one changed
    note: str = ""  # what the user gives up or should check


def rewrite(failure: Failure, files: Mapping[str, bytes]) -> list[Rewrite]:
    """The changes for a failure, in order. `files` holds the project's files, by their paths from the work folder."""
    log = lines_of(failure.log)
    project, errors = Project(files, log), read_errors(log, failure.cause)
    rewrites = []
    for rule in all_rules():
        if known := [error for error in errors if rule.knows(error.cause)]:
            note = _apply(rule, project, known, failure)
            if changed := project.take_changes():
                rewrites.append(Rewrite(rule, changed, note or rule.note))
    return rewrites + _hidden(rewrites, project, failure)


def _hidden(rewrites: list[Rewrite], project: Project, failure: Failure) -> list[Rewrite]:
    """What is sure to fail next in the changed files. A missing header hides their other errors for a whole build."""
    paths = {path for each in rewrites for path in each.files}
    more = []
    for rule in all_rules():
        if rewrites and rule.is_certain and _is_removed(rule.breakages[0], failure.versions):
            for edit in rule.edits:
                apply_edit(edit, project, {}, paths)
            if changed := project.take_changes():
                more.append(Rewrite(rule, changed, rule.note))
    return more


def _is_removed(breakage: str, versions: Mapping[str, str]) -> bool:
    row = load_catalog().symbols[breakage]
    version = versions.get("nvcc" if row.library == "CUDA" else row.library, "")
    return bool(row.removed) and parts(version) >= parts(row.removed or "")


def _apply(rule: Rule, project: Project, errors: list[Error], failure: Failure) -> str:
    """Changes the project. The result is a note, if this use of the rule has one of its own."""
    match rule.program:
        case "includes":
            includes.mend(project, errors)
        case "properties":
            return properties.mend(project, errors)
        case "standard":
            return standard.mend(project, errors)
        case "targets":
            cuda = failure.versions.get("nvcc") or failure.versions.get("cuda", "")
            return targets.mend(project, errors, cuda, failure.sm)
    blamed = project.blamed(errors)
    for edit in rule.edits:
        apply_edit(edit, project, blamed)
    return ""
