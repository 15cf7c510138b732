"""Puts the search's answer into the record, with what a reader needs to weigh it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.bisection import search
from orchestrator.bisection.evidence import WANTED_CONFIDENCE
from orchestrator.bisection.model import Answer, Span
from orchestrator.reports.bisect import short
from orchestrator.sources.git.source import GitSource
from orchestrator.store.bisects import Bisect, Probe
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity

# Parts of CUDA, whose versions follow from that of the toolkit or of torch.
_CUDA_PARTS = ("cuda-", "libcu", "libnv", "nvidia-", "triton")
_MAX_NAMED = 5


def concluded(
    record: Bisect, span: Span, answer: Answer, flaky: Sequence[str], git: GitSource | None, activity: Activity
) -> Bisect:
    """The record with the answer and its notes. `flaky` are the values whose runs disagreed."""
    is_found = answer.verdict == "found"
    change = None
    if git and is_found and answer.new:
        change = git.describe(answer.new, activity, answer.old)
    named = [*answer.candidates, *(probe.value for probe in record.probes)]
    record = replace(
        record,
        verdict=answer.verdict,
        kind=answer.kind,
        first_new=answer.new if is_found else None,
        last_old=answer.old if is_found else None,
        candidates=() if is_found else answer.candidates,
        bounds=(answer.old, answer.new),
        confidence=None if answer.confidence is None else int(answer.confidence * 10_000) / 10_000,
        change=change,
        undone=tuple(each.new for each in answer.undone),
        subjects=git.subjects(list(dict.fromkeys(named)), activity) if git else {},
    )
    if answer.verdict == "not-reproduced":
        return replace(record, notes=(_not_reproduced(_probe(record, answer.rests_on[0]), span, flaky),))
    notes = (*_notes_on_history(record, span, answer), *_notes_on_reverts(record, answer))
    return replace(record, notes=(*notes, *_notes_on_runs(record, answer, flaky)))


def has_drifted(earlier: Outcome, later: Outcome) -> bool:
    """Whether two runs of one value had different environments. One that stopped sooner may have installed less."""
    if "error" in (earlier.status, later.status):
        return False
    has_other_gpu = bool(earlier.gpu and later.gpu) and earlier.gpu != later.gpu
    has_moved = (earlier.host, earlier.environment) != (later.host, later.environment)
    return has_moved or has_other_gpu or bool(_differing(earlier, later))


def side_effects(axis: str, old: Outcome, new: Outcome) -> dict[str, tuple[str, str]]:
    """The packages, other than the axis itself, that two environments have in different versions."""
    if old.environment == new.environment:
        return {}
    values = (old.axes[axis], new.axes[axis])
    return {
        name: versions
        for name, versions in _differing(old, new).items()
        if not name.startswith(_CUDA_PARTS) and not all(map(str.startswith, versions, values))
    }


def _differing(one: Outcome, other: Outcome) -> dict[str, tuple[str, str]]:
    shared = sorted(one.packages.keys() & other.packages.keys())
    pairs = {name: (one.packages[name], other.packages[name]) for name in shared}
    return {name: versions for name, versions in pairs.items() if versions[0] != versions[1]}


def _not_reproduced(probe: Probe, span: Span, flaky: Sequence[str]) -> str:
    if probe.verdict == "skip" and probe.value in flaky and probe.repeats:
        end = "good" if probe.value == span.good else "bad"
        return (
            f"The {end} end had the failure in {probe.repeats.failures} of {probe.repeats.runs} runs. "
            "For a flaky failure, give --repeat. For one whose words vary, give --match."
        )
    if probe.value == span.good:
        how = "in the same way" if probe.verdict == "bad" else "in another way, which may hide this failure"
        return f"The good end fails too, {how}. Choose another --good."
    if probe.outcome.status == "fail":
        return "The bad end fails, but its log does not match --match."
    if probe.outcome.status == "built":
        return f"The bad end builds. Its smoke step gave no verdict: {probe.outcome.reason}."
    return "The bad end passes. Check the cell and the order of the ends; for a flaky failure, raise --repeat."


def _notes_on_history(record: Bisect, span: Span, answer: Answer) -> Iterator[str]:
    if span.base not in (span.good, span.bad):
        side = "good" if answer.kind == "fix" else "bad"
        yield f"The ends are on two branches, which part at {span.base[:12]}. The change is on the {side} end's."
    if answer.verdict == "found":
        if all(probe.value != span.good for probe in record.probes):
            yield "The good end was not tried: this commit explains the error, and its two sides confirm that."
        tip = span.good if answer.kind == "fix" else span.bad
        if len(span.parents[str(answer.new)]) > 1:
            yield "It is a merge, and no commit that it brings in makes the change by itself."
        elif answer.new not in search.main_line(span.parents, span.base, tip):
            yield "It came in by a merge, and was tested on its own branch."
    elif not answer.vain_revert:
        untried = len(set(answer.candidates) - {probe.value for probe in record.probes})
        rest = f", and {untried} among them were not tried" if untried else ""
        yield f"Values that fail in another way, or cannot be tested, hide the change{rest}."
        if not record.match:
            yield "If that is the same failure in other words, give --match REGEX or --match any."


def _notes_on_reverts(record: Bisect, answer: Answer) -> Iterator[str]:
    came, went = ("passed", "failed") if answer.kind == "fix" else ("failed", "passed")
    for each in answer.undone:
        yield (
            f"An earlier {answer.kind} is no longer live: it {came} at {_named(record, each.new)}, "
            f"and {went} again at {_named(record, each.gone)}."
        )
    if answer.vain_revert and answer.verdict == "found":
        yield f"Some of its lines were restored by {_named(record, answer.vain_revert)}, but the {answer.kind} stayed."
    elif answer.vain_revert:
        yield (
            f"The first {answer.kind} was undone by {_named(record, answer.vain_revert)}, and yet the cell still "
            f"{came}. Another commit seems to have the same effect, and the first one hides which."
        )


def _notes_on_runs(record: Bisect, answer: Answer, flaky: Sequence[str]) -> Iterator[str]:
    if answer.old and answer.new:
        old, new = (_probe(record, value).outcome for value in (answer.old, answer.new))
        if others := side_effects(record.axis, old, new):
            listed = [f"{name} ({before} to {after})" for name, (before, after) in others.items()]
            yield f"With the {record.axis}, other packages change too: {_some(listed)}."
        for patch in sorted(set(old.patches) ^ set(new.patches), key=lambda patch: patch.name):
            sides = [short(record.axis, value) for value in (answer.old, answer.new)]
            having, lacking = sides if patch in old.patches else sides[::-1]
            yield f"The patch {patch.name} applies to {having} and not to {lacking}, which alone may be the change."
    probes = (_probe(record, value) for value in flaky)
    counts = [f"{short(record.axis, p.value)} ({p.repeats.failures} of {p.repeats.runs})" for p in probes if p.repeats]
    if counts:
        yield f"The failure came in only some runs of {_some(counts)}."
        if answer.verdict == "range" and answer.confidence is None:
            yield "If it is a flaky failure that you hunt, give --repeat."
    if answer.confidence is not None and answer.confidence < WANTED_CONFIDENCE:
        yield "A rare failure may have been missed. Raise --repeat for more confidence."


def _probe(record: Bisect, value: str) -> Probe:
    return next(probe for probe in record.probes if probe.value == value)


def _named(record: Bisect, commit: str) -> str:
    subject = record.subjects.get(commit)
    return short(record.axis, commit) + (f" ({subject})" if subject else "")


def _some(items: Sequence[str]) -> str:
    rest = len(items) - _MAX_NAMED
    return ", ".join(items[:_MAX_NAMED]) + (f", and {rest} more" if rest > 0 else "")
