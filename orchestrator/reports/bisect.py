"""A bisect as Markdown, which reads well on a terminal and can be pasted into a bug tracker."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.matrix.model import spelt_out
from orchestrator.reports.markdown_text import block, code, text
from orchestrator.reports.public import public_text
from orchestrator.reports.words import duration
from orchestrator.store.bisects import Bisect, Probe

_MOST_LISTED = 20


def short(axis: str, value: str) -> str:
    return value[:12] if axis == "commit" else value


def headline(bisect: Bisect) -> str:
    """As plain text."""
    what = "fixed" if bisect.kind == "fix" else "broken"
    if bisect.first_new is not None:
        return f"{bisect.matrix} was {what} by {bisect.axis} {short(bisect.axis, bisect.first_new)}"
    if bisect.verdict == "range":
        things = "commits" if bisect.axis == "commit" else f"values of {bisect.axis}"
        return f"{bisect.matrix} was {what} by one of {len(bisect.candidates)} {things}"
    return f"{bisect.matrix}: " + ("the failure was not reproduced" if bisect.verdict else "the bisect is unfinished")


def evidence(bisect: Bisect) -> Probe | None:
    """The failure nearest to the change."""
    failed = [probe for probe in bisect.probes if probe.verdict == "bad" and not probe.replayed]
    near = [probe for probe in failed if probe.value in bisect.bounds]
    others = [probe for probe in bisect.probes if probe.outcome.diagnosis]
    return next(iter(near or (failed if bisect.verdict != "not-reproduced" else others[::-1])), None)


def markdown(bisect: Bisect) -> str:
    return "\n\n".join(_parts(bisect)) + "\n"


def _parts(bisect: Bisect) -> Iterator[str]:
    yield f"### {text(headline(bisect))}"
    if bisect.first_new is not None and bisect.last_old is not None:
        old, new = ("bad", "good") if bisect.kind == "fix" else ("good", "bad")
        yield f"- First {new}: {_named(bisect, bisect.first_new)}\n- Last {old}: {_named(bisect, bisect.last_old)}"
    if change := bisect.change:
        yield f"By {text(change.author)}, {change.date[:10]}. It changes" + (":" if change.files else " no file.")
        yield from _listed([code(name) for name in change.files])
    yield from _listed([_named(bisect, value) for value in bisect.candidates])
    if bisect.notes:
        yield " ".join(bisect.notes if bisect.verdict != "not-reproduced" else map(text, bisect.notes))
    if bisect.confidence is not None:
        yield _confidence(bisect, bisect.confidence)
    if (probe := evidence(bisect)) and (cause := probe.outcome.diagnosis):
        yield f"**The error**, at {probe.outcome.stage} ({cause.category.value}):"
        yield block([public_text(cause.line)])
        hunted = bisect.probes[0].outcome.diagnosis
        if hunted and bisect.verdict != "not-reproduced" and public_text(hunted.line) != public_text(cause.line):
            yield "At the bad end it reads:"
            yield block([public_text(hunted.line)])
        if cause.hint:
            yield f"Hint: {text(cause.hint)}"
    if shown := probe or next(iter(bisect.probes), None):
        outcome = shown.outcome
        found = [f"{name} {version}" for name, version in outcome.versions.items() if name != "cuda"]
        facts = ", ".join([*found, *filter(None, [outcome.gpu]), f"{outcome.runtime} runtime"])
        cell = spelt_out(bisect.axes)
        yield f"**Environment:** {code(cell) + ', with ' if cell else ''}{text(facts)}."
    yield f"**To repeat it** ({_cost(bisect.probes)}):"
    yield block([shlex.join(bisect.command)], "sh")


def _named(bisect: Bisect, value: str) -> str:
    return f"{code(value)} {text(bisect.subjects.get(value, ''))}".strip()


def _listed(items: Sequence[str]) -> Iterator[str]:
    if len(items) > _MOST_LISTED:
        half = _MOST_LISTED // 2
        items = [*items[:half], f"and {len(items) - _MOST_LISTED} more", *items[-half:]]
    if items:
        yield "\n".join(f"- {item}" for item in items)


def _confidence(bisect: Bisect, confidence: float) -> str:
    counts = [probe.outcome.repeats for probe in bisect.probes if probe.verdict == "bad" and probe.outcome.repeats]
    failures, runs = sum(each.failures for each in counts), sum(each.runs for each in counts)
    return f"Confidence: {int(confidence * 1000) / 10:g}%. Where it fails, it failed {failures} of {runs} runs."


def _cost(probes: Sequence[Probe]) -> str:
    counts = Counter(probe.verdict for probe in probes)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("good", "bad", "skip") if counts[verdict])
    replays = sum(probe.replayed for probe in probes)
    verdicts += f"; {replays} of them replayed one compiler call" if replays else ""
    return f"{len(probes)} probes: {verdicts or 'none'}; {duration(sum(probe.seconds for probe in probes))}"
