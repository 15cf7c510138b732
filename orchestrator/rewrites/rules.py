"""The rules of `fix`, loaded from data/, and which of them know a failure. docs/rewrites.md explains each field."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from orchestrator.diagnosis.model import Diagnosis


@dataclass(frozen=True)
class Edit:
    """A pattern, and what becomes of each place where it is found."""

    call: str = ""  # such as `f($size, $device)`
    find: str = ""  # a regular expression
    put: str | None = None
    within: str = "source"  # or `build`
    only_at_errors: bool = False
    after: str = ""  # a regular expression for the code that must come right before the pattern
    since: str = ""  # the preprocessor's condition for the new text. The old stays for other releases
    only_if: str = ""  # the preprocessor's condition under which the old text stays
    include: str = ""
    define: str = ""  # goes after the file's includes
    uses: str = ""  # a regular expression that a file must hold, unless an error is in that place
    member_of: str = ""  # a regular expression for the type of the object before the pattern
    look_alike: str = ""  # where the project holds this, a place that is in doubt is changed only at an error


@dataclass(frozen=True)
class Rule:
    """A known breakage, and how to mend it."""

    name: str
    summary: str  # one sentence for the report
    breakages: tuple[str, ...] = ()  # wildcards for `Diagnosis.breakage`
    error: str = ""  # a regular expression for an error that has no such name
    unless: str = ""  # a regular expression for the errors of those breakages that it cannot mend
    is_certain: bool = False  # every use fails in the releases that the catalog names for its first breakage
    edits: tuple[Edit, ...] = ()
    program: str = ""  # the module that makes the changes, where edits cannot
    note: str = ""
    example: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def knows(self, cause: Diagnosis) -> bool:
        is_named = any(fnmatchcase(cause.breakage or "", each) for each in self.breakages)
        if not (is_named or (self.error and re.search(self.error, cause.line))):
            return False
        return not (self.unless and re.search(self.unless, cause.line))


def rules_for(cause: Diagnosis) -> list[Rule]:
    """The rules that know this failure."""
    return [rule for rule in all_rules() if rule.knows(cause)]


@cache
def all_rules() -> list[Rule]:
    """The rules, in the order in which they are applied."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    files = [yaml.load(path.read_bytes(), loader) for path in sorted(Path(__file__).with_name("data").glob("*.yaml"))]
    return [_rule(name, entry) for entries in files for name, entry in entries.items()]


def _rule(name: str, entry: dict[str, Any]) -> Rule:
    edits = tuple(Edit(**each) for each in entry.pop("edits", ()))
    return Rule(name, breakages=tuple(entry.pop("breakages", ())), edits=edits, **entry)
