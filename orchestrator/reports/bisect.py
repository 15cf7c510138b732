"""A bisect as Markdown, to paste into a bug tracker, and as plain text for a terminal."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.matrix.model import format_axes
from orchestrator.reports import markdown as markdown_text
from orchestrator.reports.privacy import Privacy, public_bisect
from orchestrator.reports.published import published_bisect
from orchestrator.reports.wording import cause_lines, duration, patch_names
from orchestrator.store.bisects import Bisect, Probe
from orchestrator.support.text import printable

_MAX_LISTED = 20


@dataclass(frozen=True)
class _Style:
    """How each kind of text is written. `heading` and `strong` are patterns for `str.format`."""

    text: Callable[[str], str]
    code: Callable[[str], str]
    block: Callable[[list[str], str], str]
    heading: str = "{}"
    strong: str = "{}"


_MARKDOWN = _Style(markdown_text.text, markdown_text.code, markdown_text.block, "### {}", "**{}**")
_PLAIN = _Style(printable, printable, lambda lines, _: "\n".join(f"    {printable(line)}" for line in lines))


def short(axis: str, value: str) -> str:
    return value[:12] if axis == "commit" else value


def headline(bisect: Bisect) -> str:
    """The answer in one line of plain text."""
    what = "fixed" if bisect.kind == "fix" else "broken"
    if bisect.first_new is not None:
        return f"{bisect.matrix} was {what} by {bisect.axis} {short(bisect.axis, bisect.first_new)}"
    if bisect.verdict == "range":
        things = "commits" if bisect.axis == "commit" else f"values of {bisect.axis}"
        return f"{bisect.matrix} was {what} by one of {len(bisect.candidates)} {things}"
    verdicts = {probe.value: probe.verdict for probe in bisect.probes}
    good, bad = verdicts.get(bisect.good), verdicts.get(bisect.bad)
    if bisect.verdict and bad == "bad" and good in ("bad", "skip"):
        return f"{bisect.matrix}: the good end fails too" + (", in another way" if good == "skip" else "")
    return f"{bisect.matrix}: " + ("the failure was not reproduced" if bisect.verdict else "the bisect is unfinished")


def evidence(bisect: Bisect) -> Probe | None:
    """The failure nearest to the change."""
    failed = [probe for probe in bisect.probes if probe.verdict == "bad" and not probe.replayed]
    near = [probe for probe in failed if probe.value in bisect.bounds]
    others = [probe for probe in bisect.probes if probe.outcome.diagnosis]
    return next(iter(near or (failed if bisect.verdict != "not-reproduced" else others[::-1])), None)


def patches(bisect: Bisect) -> str:
    """A sentence on the patches that the probes' sources were given. It is empty if there are none."""
    counts = Counter(patch.name for probe in bisect.probes for patch in probe.outcome.patches)
    if not counts:
        return ""
    named = ", ".join(f"{name} ({count} of {len(bisect.probes)} probes)" for name, count in counts.items())
    ends = {probe.value: patch_names(probe.outcome) for probe in bisect.probes if probe.value in bisect.bounds}
    doubt = " The two sides of the change had different patches, which may be the cause."
    return f"The source was patched: {named}." + (doubt if len(set(ends.values())) > 1 else "")


def markdown(bisect: Bisect) -> str:
    return "\n\n".join(_parts(bisect, _MARKDOWN)) + "\n"


def public_markdown(bisect: Bisect, _results: Path) -> str:
    return markdown(published_bisect(public_bisect(bisect)))


def plain_text(bisect: Bisect) -> str:
    return "\n\n".join(_parts(bisect, _PLAIN)) + "\n"


def _parts(bisect: Bisect, style: _Style) -> Iterator[str]:
    text, code, strong = style.text, style.code, style.strong.format
    yield style.heading.format(text(headline(bisect)))
    if bisect.first_new is not None and bisect.last_old is not None:
        old, new = ("bad", "good") if bisect.kind == "fix" else ("good", "bad")
        first, last = (_named(bisect, value, style) for value in (bisect.first_new, bisect.last_old))
        yield f"- First {new}: {first}\n- Last {old}: {last}"
    if change := bisect.change:
        yield f"By {text(change.author)}, {change.date[:10]}. It changes" + (":" if change.files else " no file.")
        yield from _listed([code(name) for name in change.files])
    yield from _listed([_named(bisect, value, style) for value in bisect.candidates])
    if bisect.notes:
        yield " ".join(map(text, bisect.notes))
    if patched := patches(bisect):
        yield text(patched)
    if bisect.confidence is not None:
        yield _confidence(bisect, bisect.confidence)
    if (probe := evidence(bisect)) and (cause := probe.outcome.diagnosis):
        title = "The good end's error" if probe.value == bisect.good else "The error"
        yield f"{strong(title)}, at {probe.outcome.stage} ({cause.category.value}):"
        masked = Privacy().text
        yield style.block([masked(line) for line in cause_lines(cause)], "")
        hunted = bisect.probes[0].outcome.diagnosis
        if hunted and masked(hunted.line) != masked(cause.line):
            yield "At the bad end it reads:"
            yield style.block([masked(hunted.line)], "")
        if cause.hint:
            yield f"Hint: {text(cause.hint)}"
    if shown := probe or next(iter(bisect.probes), None):
        outcome = shown.outcome
        found = [f"{name} {version}" for name, version in outcome.versions.items() if name != "cuda"]
        facts = ", ".join([*found, *filter(None, [outcome.gpu]), f"{outcome.runtime} runtime"])
        facts += ", emulated arm64" if outcome.emulated else ""
        cell = format_axes(bisect.axes)
        yield f"{strong('Environment:')} {code(cell) + ', with ' if cell else ''}{text(facts)}."
    yield f"{strong('To repeat it')} ({_cost(bisect)}):"
    yield style.block([shlex.join(bisect.command)], "sh")


def _named(bisect: Bisect, value: str, style: _Style) -> str:
    return f"{style.code(value)} {style.text(bisect.subjects.get(value, ''))}".strip()


def _listed(items: Sequence[str]) -> Iterator[str]:
    if len(items) > _MAX_LISTED:
        half = _MAX_LISTED // 2
        items = [*items[:half], f"and {len(items) - _MAX_LISTED} more", *items[-half:]]
    if items:
        yield "\n".join(f"- {item}" for item in items)


def _confidence(bisect: Bisect, confidence: float) -> str:
    failing = [probe for probe in bisect.probes if probe.verdict == "bad"]
    counts = list(filter(None, (probe.repeats or probe.outcome.repeats for probe in failing)))
    failures, runs = sum(each.failures for each in counts), sum(each.runs for each in counts)
    return f"Confidence: {int(confidence * 1000) / 10:g}%. Where it fails, it failed {failures} of {runs} runs."


def _cost(bisect: Bisect) -> str:
    probes = bisect.probes
    counts = Counter(probe.verdict for probe in probes)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in ("good", "bad", "skip") if counts[verdict])
    replays = sum(probe.replayed for probe in probes)
    verdicts += f"; {replays} of them compiled only the failing file" if replays else ""
    again = sum(bool(probe.repeats) for probe in probes)
    verdicts += f"; {again} ran more than once" if again else ""
    trials = f"{bisect.trials} trials in " if bisect.trials > len(probes) else ""
    return f"{len(probes)} probes: {verdicts or 'none'}; {trials}{duration(bisect.cost)}"
