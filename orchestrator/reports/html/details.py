"""What the script of a run's page knows about each cell."""

import json
from collections.abc import Hashable
from urllib.parse import quote

from orchestrator.reports.html.excerpts import MOST_LINES, excerpt, plain
from orchestrator.reports.model import Report
from orchestrator.reports.pivot import shortened
from orchestrator.reports.public import log_name
from orchestrator.reports.words import duration, evidence
from orchestrator.store.records import Outcome
from orchestrator.support.text import printable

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
