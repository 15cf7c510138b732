"""Applies the rules that know a failure to a project's files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.diagnosis.model import Diagnosis
from orchestrator.rewrites.rules import Rule, rules_for

_DISPATCH = re.compile(rb"(\bAT_DISPATCH_\w+\s*\([^\"{};]*?(?:\.|->))type(\(\s*\)\s*,\s*\")")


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
    sources = [path for path in files if path.endswith((".cu", ".cuh", ".cpp", ".h"))]
    after = {path: _DISPATCH.sub(rb"\1scalar_type\2", files[path]) for path in sources}
    changed = {path: text for path, text in after.items() if text != files[path]}
    return [Rewrite(rule, changed) for rule in rules_for(failure.cause) if changed]
