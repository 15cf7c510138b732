"""The rules of `fix`, loaded from data/, and which of them know a failure."""

from dataclasses import dataclass

from orchestrator.diagnosis.model import Diagnosis


@dataclass(frozen=True)
class Rule:
    """A known breakage, and how to mend it."""

    name: str
    summary: str


def rules_for(cause: Diagnosis) -> list[Rule]:
    """The rules that know this failure."""
    rule = Rule("dispatch-on-type", "Give torch's dispatch macros `scalar_type()` in place of `type()`.")
    return [rule] if cause.breakage == rule.name else []
