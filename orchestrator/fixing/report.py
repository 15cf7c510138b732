"""A fix on a terminal: what failed, what was rewritten, and what shows that the patch works."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from orchestrator.fixing.record import Fix, launched_in
from orchestrator.matrix.model import format_axes
from orchestrator.store.records import Outcome
from orchestrator.support.text import counted

_MAX_NAMED = 3
_PLACES = {"source": "at the top of the source", "files": "in the matrix file's folder"}


def lines_of(fix: Fix, results: Path) -> Iterator[str]:
    """The report, whose first line is the verdict."""
    (failing,), rewritten = fix.outcomes("failing"), fix.outcomes("rewritten")
    yield f"{'Fixed' if fix.patch else 'Not fixed'}: {failing.label}"
    if not fix.patch:
        yield fix.reason
    yield from _trouble("As it is", failing, results, with_hint=not rewritten)
    if fix.changes:
        yield ""
    for change in fix.changes:
        more = len(change.files) - _MAX_NAMED
        files = ", ".join(change.files[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")
        yield f"{change.rule}: {change.summary} ({files})"
        yield from (f"  Note: {note}" for note in change.notes)
    if rewritten:
        yield ""
        yield from _trouble("With the rewrites", rewritten[-1], results) or _evidence(fix, rewritten[-1])
    yield from _others(fix, failing, results)
    if fix.patch:
        yield ""
        if fix.applies_in:
            yield f"To apply the patch, {_PLACES[fix.applies_in]}: patch -p1 --binary -i {shlex.quote(fix.patch)}"
            yield "Or copy it beside the matrix file, and list it last under `patches`."
        else:
            yield f"The patch is {fix.patch}"
            yield "Copy it beside the matrix file under a name of its own, and list it last under `patches`."


def _trouble(title: str, outcome: Outcome, results: Path, *, with_hint: bool = True) -> list[str]:
    if not (cause := outcome.diagnosis):
        return [f"{title}: skipped, {outcome.reason}"] if outcome.status == "skip" else []
    lines = [f"{title}: {outcome.status} at {outcome.stage}", f"  {cause.category.value}: {cause.line}"]
    if with_hint and cause.hint:
        lines.append(f"  hint: {cause.hint}")
    if outcome.log:
        lines.append(f"  log: {results / outcome.log}" + (f":{cause.line_number}" if cause.line_number else ""))
    return lines


def _evidence(fix: Fix, patched: Outcome) -> Iterator[str]:
    yield f"With the rewrites, from clean files: {patched.status}."
    if launched := launched_in(patched):
        yield f"The smoke step launched {counted(launched, 'kernel')} on {patched.gpu}."
    elif patched.gpu:
        yield f"No kernel was seen to run: {(patched.reason or 'no smoke step launched one').rstrip('.')}."
    else:
        yield f"No kernel ran: {(patched.reason or 'the matrix has no smoke step').rstrip('.')}."
    yield from (f"Warning: {warning}" for warning in patched.warnings)


def _without(other: Outcome) -> str:
    return "With only the matrix's patches" if other.patches else "With no patch"


def _others(fix: Fix, failing: Outcome, results: Path) -> Iterator[str]:
    tried = fix.outcomes("other")
    if fix.nearest:
        moved = {axis: fix.nearest.get(axis, "none") for axis in failing.axes | fix.nearest}
        moved = {axis: value for axis, value in moved.items() if failing.axes.get(axis) != value}
        yield f"{_without(tried[-1])}, it works with {format_axes(moved)}: {tried[-1].status}."
    for patched in fix.outcomes("other-patched"):
        title = "That cell, with the rewrites"
        yield from _trouble(title, patched, results) or [f"{title}: {patched.status}."]
    if not fix.nearest and (fix.patch or tried):
        statuses = "; ".join(f"{cell.label}: {cell.status}" for cell in tried)
        found = f"No other cell worked as it is ({statuses})" if tried else "No other cell was tried"
        unproven = ", so the patch is not known to keep older versions working" if fix.patch else ""
        yield f"{found}{unproven}. List one that works in the matrix, or raise --budget."
