"""What the script of a run's page knows about each cell."""

import json
import re
from collections import deque
from collections.abc import Hashable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import quote

from orchestrator.reports.model import Report
from orchestrator.reports.pivot import shortened
from orchestrator.reports.privacy import Privacy, log_name
from orchestrator.reports.wording import duration, evidence
from orchestrator.store.records import Outcome
from orchestrator.support.text import TERMINAL_CODE, printable

# MERGED The few lines of a log around a failure's cause.
MOST_LINES = 24
_READ_BYTES, _SHOWN_CHARACTERS = 8192, 400
_CODES = re.compile(rf"{TERMINAL_CODE}|\x00")


class Excerpt(NamedTuple):
    """`first` and `cause` are line numbers."""

    first: int
    cause: int | None
    lines: tuple[str, ...]


def plain(text: str) -> str:
    """What a step printed, without terminal codes."""
    lines = _CODES.sub("", text).expandtabs().split("\n")
    return "\n".join(map(printable, lines))


def excerpt(cell: Outcome, results: Path, most: int = MOST_LINES, privacy: Privacy | None = None) -> Excerpt | None:
    """The end of the log stands in where the cause is not one of its lines."""
    if not (cell.log and cell.diagnosis):
        return None
    cause = cell.diagnosis.line_number
    try:
        path = (results / cell.log).resolve()
        # A run may come from someone else, and must not get another file published.
        if not (path.is_relative_to(results.resolve()) and path.is_file()):
            return None
        with path.open("rb") as stream:
            stop = max(cause + most * 2 // 3 - 1, most) if cause and cause > 0 else None
            passed = _skip(stream, stop, most)
            kept = deque(enumerate(islice(_lines(stream), stop and stop - passed), passed + 1), most)
    except (OSError, ValueError):
        return None
    privacy = privacy or Privacy([cell.host])
    return Excerpt(kept[0][0], cause, tuple(_shown(line, privacy) for _, line in kept)) if kept else None


def _skip(stream: BinaryIO, stop: int | None, most: int) -> int:
    """Moves to a line's start, at least `most` lines before the line `stop` or the end. Says how many it passed."""
    starts, offset, count = deque([(0, 0)]), 0, 0
    while (block := stream.read(_READ_BYTES)) and not (stop and count >= stop):
        if b"\n" in block:
            count += block.count(b"\n")
            starts.append((offset + block.rfind(b"\n") + 1, count))
        offset += len(block)
        while len(starts) > 1 and starts[1][1] <= min(count, stop or count) - most:
            starts.popleft()
    stream.seek(starts[0][0])
    return starts[0][1]


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """The start of each line, as one may be endless."""
    while line := stream.readline(_READ_BYTES):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(_READ_BYTES)


def _shown(line: bytes, privacy: Privacy) -> str:
    """Of a progress display, only the last state."""
    text = privacy.text(plain(line.decode("utf-8", "replace").rstrip().rpartition("\r")[2]))
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "\u2026"


_LINES_IN_A_PAGE, _FEWEST_LINES = 20_000, 4

Pairs = tuple[tuple[str, str], ...]


def details(report: Report, filters: dict[str, list[str | None]]) -> str:
    """JSON that is safe inside a script element. `cells` are in the table's order.

    A cell is a row of positions in `pool`, which holds each distinct value once; so is a list within the pool.
    """
    pool: dict[Hashable, int] = {}

    def pooled(value: Hashable) -> int:
        return pool.setdefault(tuple(map(pooled, value)) if isinstance(value, tuple) else value, len(pool))

    layout = report.layout
    cells = [row[column] for row in layout.rows.values() for column in layout.columns if column in row]
    failures = sum(1 for cell in cells if cell.diagnosis)
    most = max(_FEWEST_LINES, min(MOST_LINES, _LINES_IN_A_PAGE // max(failures, 1)))
    places = {axis: {value: place for place, value in enumerate(values)} for axis, values in filters.items()}
    described = [_described(report, cell, most) for cell in cells]
    document = {
        "fields": list(described[0]) if described else [],
        "cells": [[pooled(value) for value in each.values()] for each in described],
        "places": [[places[axis][cell.axes.get(axis)] for cell in cells] for axis in filters],
        "pool": list(pool),
    }
    return json.dumps(document, separators=(",", ":")).replace("<", "\\u003c")


def _described(report: Report, cell: Outcome, most: int) -> dict[str, Hashable]:
    cause, is_linked = cell.diagnosis, report.logs_at is not None and cell.log
    return {
        "axes": _pairs({name: shortened(value) for name, value in cell.axes.items()}),
        "where": printable(f"at {cell.stage}, {cause.category.value}") if cause else "",
        "cause": plain(cause.line) if cause else "",
        "hint": plain(cause.hint) if cause else "",
        "reason": plain(cell.reason or ""),
        "warnings": tuple(map(plain, cell.warnings)),
        "evidence": _pairs(evidence(cell)),
        "versions": _pairs(cell.versions),
        "timings": _pairs(_timings(cell)),
        "facts": _pairs(_facts(cell)),
        "excerpt": excerpt(cell, report.results, most, report.privacy),
        "log": f"{report.logs_at}{quote(printable(log_name(cell)))}" if is_linked else "",
        "command": printable(report.command(cell)),
    }


def _timings(cell: Outcome) -> dict[str, str]:
    seconds = cell.timings | ({"total": cell.seconds} if cell.seconds else {})
    return {stage: duration(each) for stage, each in seconds.items()}


def _facts(cell: Outcome) -> dict[str, str | None]:
    return {
        "repeats": f"{cell.repeats.failures} of {cell.repeats.runs} runs failed" if cell.repeats else None,
        "GPU": cell.gpu,
        "runtime": " ".join(filter(None, (cell.machine, cell.runtime))),
        "commit": (cell.commit or "")[:12],
        "release": cell.release,
        "image": (cell.image or "").removeprefix("sha256:")[:12],
        "result": "reused" if cell.cached else None,
    }


def _pairs(values: dict[str, str] | dict[str, str | None]) -> Pairs:
    return tuple((printable(name), printable(value)) for name, value in values.items() if value)
