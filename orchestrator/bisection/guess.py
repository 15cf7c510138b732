"""The guess that one commit made the change, as no other explains the compile error. Its two sides can prove it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from orchestrator.bisection.model import Answer, Observation, ProbeVerdict, Span
from orchestrator.bisection.search import FindReverts, ancestry, decide, descendants, main_line


@dataclass(frozen=True)
class Guess:
    """The two sides that are to be built, and what the search may presume of all other values meanwhile."""

    failing: str
    good: str
    presumed: Mapping[str, Observation]
    checks: tuple[str, ...]  # the other values that the search will ask for


def guess(
    span: Span, seen: Mapping[str, Observation], explaining: Collection[str], reverts: FindReverts | None
) -> Guess | None:
    """None once anything that was seen speaks against it, or if a later commit may undo the change."""
    commits = [commit for commit in explaining if len(span.parents[commit]) == 1]  # a merge repeats its branch
    if len(commits) != 1 or span.base not in (span.good, span.bad):
        return None
    commit, parent = commits[0], span.parents[commits[0]][0]
    is_fix = span.base == span.bad
    old: ProbeVerdict = "bad" if is_fix else "good"
    new: ProbeVerdict = "good" if is_fix else "bad"
    tip = span.good if is_fix else span.bad
    having = {commit, *descendants(span.parents, commit, tip)}
    expected = {value: Observation(new if value in having else old) for value in (span.base, *span.parents)}
    if any(value not in expected or expected[value].verdict != each.verdict for value, each in seen.items()):
        return None
    answer = decide(span, expected)
    if not (isinstance(answer, Answer) and (answer.verdict, answer.rests_on) == ("found", (parent, commit))):
        return None
    later = reverts(parent, commit, tip) if reverts else ()
    if not all(revert.stretch for revert in later):
        return None
    # A commit on a branch made the change on the main line only if that has it after the merge, and not before.
    arrival = next(value for value in main_line(span.parents, span.base, tip) if value in having)
    joined = [span.parents[value][0] for value in ancestry(span.parents, arrival) if value in having]
    checks = [arrival, *(value for value in joined if value not in having)]
    # A good end before a break says nothing of that break. One after a fix is all that shows the fix to have lasted.
    checks += [tip] if is_fix else [revert.value for revert in later]
    untried = {parent, commit, *checks, *(value for revert in later if not is_fix for value in revert.stretch)}
    presumed = {value: each for value, each in expected.items() if value not in untried}
    failing, good = (parent, commit) if is_fix else (commit, parent)
    return Guess(failing, good, presumed, tuple(value for value in checks if value not in (parent, commit)))
