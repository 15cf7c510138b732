"""Runs, bisects and a site's index as web pages. Each is one file, in which only its own style and script may run."""

import base64
import hashlib
import json
import shlex
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import jinja2
from markupsafe import Markup
from rich.filesize import decimal

from orchestrator.audit.wording import audit_facts, audit_lists
from orchestrator.reports import wording
from orchestrator.reports.bisect import evidence, headline, patches, short
from orchestrator.reports.excerpt import MAX_LINES, excerpt, without_codes
from orchestrator.reports.model import Report, Values
from orchestrator.reports.privacy import Privacy, log_name
from orchestrator.reports.published import is_hosts_fault, published_bisect
from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Artifact, Outcome
from orchestrator.support.text import counted, printable

_PACKAGE = "orchestrator.reports"
_MAX_LOG_LINES_IN_A_PAGE = 20_000
_MIN_EXCERPT_LINES = 4
_MAX_ARTIFACTS = 20  # in one cell's details

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(_PACKAGE),
    autoescape=True,
    # Escaping alone would let control characters and lone surrogates through.
    finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "plain": without_codes,
    "shortened": wording.shortened,
    "duration": wording.duration,
    "word": wording.status_word,
    "sign": wording.status_sign,
    "look": wording.look,
    "patch_names": wording.patch_names,
    "relative": lambda path: quote(printable(path).lstrip("/")),
    "moment": lambda date: wording.moment(date) if "T" in date else date[:16],
}


@dataclass(frozen=True)
class IndexEntry:
    """A page of a site. `href`, and `grid` for a run's SVG table, are relative to the index."""

    kind: Literal["run", "bisect"]
    name: str
    date: str
    summary: str
    href: str
    ok: bool
    grid: str = ""
    partial: bool = False  # a run that lacks cells of its matrix

    @property
    def verdict(self) -> tuple[str, str, str]:
        """The look, the sign and the words. Only a run that passed looks like a pass."""
        if self.kind == "bisect":
            return ("pass", "\u2713", "answered") if self.ok else ("known", "!", "no answer")
        if not self.ok:
            return "known", "!", "needs a look"
        if wording.summary_counts(self.summary, "fail"):
            return "known", "\u25b3", "known failures"
        if wording.summary_counts(self.summary, "built"):
            return "built", "\u25cb", "built, not all seen to run"
        if self.partial:
            return "skip", "\u2013", "some cells only"
        return "pass", "\u2713", "builds" if wording.BUILD_ONLY in self.summary else "as expected"


def run_page(report: Report, wheels_at: str = "") -> str:
    """`wheels_at` links to the wheels of the site that the page is in."""
    report = report.published
    filters = {axis: values for axis in report.layout.axes if len(values := report.layout.values[axis]) > 1}
    counts = Counter(map(wording.status_word, report.run.cells))
    words = [word for status in wording.MEANINGS for word in (status, f"{status} (unexpected)")]
    return render_page(
        "run",
        scripts=("copy.js", "run.js"),
        report=report,
        wheels_at=wheels_at,
        findings=_findings(report),
        filters=filters,
        statuses=[(word, counts[word]) for word in words if word in counts],
        notes=wording.notes(report.run),
        legend=wording.legend(report.run),
        details=Markup(_details(report, filters)),
    )


def bisect_page(bisect: Bisect, results: Path) -> str:
    privacy = Privacy.of(bisect)
    bisect = published_bisect(privacy.record(bisect))
    probe = evidence(bisect)
    shown = probe or next(iter(bisect.probes), None)
    return render_page(
        "bisect",
        scripts=("copy.js",),
        bisect=bisect,
        headline=headline(bisect),
        short=partial(short, bisect.axis),
        probe=probe,
        excerpt=excerpt(probe.outcome, results, privacy=privacy) if probe else None,
        outcome=shown.outcome if shown else None,
        patches=patches(bisect),
        command=shlex.join(bisect.command),
    )


def index_page(entries: Sequence[IndexEntry], tables: Sequence[IndexEntry], wheels: int = 0) -> str:
    """A site's index: how many wheels it serves, the table of each matrix, then the history of `entries`."""
    return render_page("index", images="'self' data:", latest=tables, entries=entries, wheels=wheels)


def _findings(report: Report) -> list[tuple[str, Outcome]]:
    """Each sentence with a cell that shows it. Causes that no condition on the axes explains come last."""
    cells = {cell.id: cell for cell in report.run.cells}
    found = [(sentence, cells[finding.cells[0]]) for sentence, finding in report.explained]
    covered = {name for _, finding in report.explained for name in finding.cells}
    if report.ranges.sentences:
        covered |= {cell.id for cell in cells.values() if cell.status == "fail" and not report.run.completes}
    rest: dict[tuple[str, str | None, str], list[Outcome]] = {}
    for cell in cells.values():
        if (cause := cell.diagnosis) and cell.id not in covered:
            rest.setdefault((cell.status, cell.stage, cause.signature or cause.line), []).append(cell)
    for (status, stage, _), alike in rest.items():
        what = "failed" if status == "fail" else "got no verdict"
        found.append((f"{counted(len(alike), 'cell')} {what} at {stage}.", alike[0]))
    return found


def _details(report: Report, filters: dict[str, Values]) -> str:
    """What the page's script knows of each cell, in the table's order, as JSON that is safe in a script element.

    A cell is a row of positions in `pool`, which holds each distinct value once; so is a list within the pool.
    """
    pool: dict[Hashable, int] = {}

    def pooled(value: Hashable) -> int:
        return pool.setdefault(tuple(map(pooled, value)) if isinstance(value, tuple) else value, len(pool))

    cells = [cell for _, row in report.layout.rows for cell in row if cell]
    failures = sum(1 for cell in cells if cell.diagnosis)
    most = max(_MIN_EXCERPT_LINES, min(MAX_LINES, _MAX_LOG_LINES_IN_A_PAGE // max(failures, 1)))
    described = [_described(report, cell, most) for cell in cells]
    document = {
        "fields": list(described[0]) if described else [],
        "cells": [[pooled(value) for value in each.values()] for each in described],
        "places": [[values.index(cell.axes.get(axis)) for cell in cells] for axis, values in filters.items()],
        "pool": list(pool),
    }
    return json.dumps(document, separators=(",", ":")).replace("<", "\\u003c")


def _described(report: Report, cell: Outcome, most: int) -> dict[str, Hashable]:
    cause = cell.diagnosis
    kept = sorted(cell.artifacts, key=lambda each: not each.is_wheel)
    seconds = cell.timings | ({"total": cell.seconds} if cell.seconds else {})
    facts = {
        "repeats": f"{cell.repeats.failures} of {cell.repeats.runs} runs failed" if cell.repeats else None,
        "GPU": cell.gpu,
        "runtime": wording.runtime(cell),
        "commit": (cell.commit or "")[:12],
        "release": cell.release,
        "patches": wording.patch_names(cell),
        "image": (cell.image or "").removeprefix("sha256:")[:12],
        "libraries added": ", ".join(cell.added_libraries),
        "result": "reused" if cell.cached else None,
    }
    has_excerpt = report.shows_host_faults or not is_hosts_fault(cell)
    return {
        "axes": _pairs({name: wording.shortened(value) for name, value in cell.axes.items()}),
        "where": printable(f"at {cell.stage}, {cause.category.value}") if cause else "",
        "cause": "\n".join(map(without_codes, wording.cause_lines(cause))) if cause else "",
        "hint": without_codes(cause.hint) if cause else "",
        "reason": without_codes(cell.reason or ""),
        "warnings": tuple(map(without_codes, cell.warnings)),
        "evidence": _pairs(wording.evidence(cell)),
        "artifacts": tuple(map(_artifact, kept[:_MAX_ARTIFACTS])),
        "unlisted": f"And {counted(len(kept) - _MAX_ARTIFACTS, 'more file')}." if kept[_MAX_ARTIFACTS:] else "",
        "versions": _pairs(cell.versions),
        "timings": _pairs({stage: wording.duration(each) for stage, each in seconds.items()}),
        "facts": _pairs(facts),
        "excerpt": excerpt(cell, report.results, most, report.privacy) if has_excerpt else None,
        "log": f"{report.logs_at}{quote(printable(log_name(cell)))}" if report.logs_at is not None and cell.log else "",
        "command": printable(report.command(cell)),
    }


def _artifact(kept: Artifact) -> Hashable:
    """A name, facts, and titled lists. It has no link, as a page may be published without the file."""
    facts = {"size": decimal(kept.size), "SHA-256": kept.sha256, "withheld from publishing": kept.withheld}
    lists = audit_lists(kept.audit) if kept.audit else {}
    titled = tuple((title, tuple(map(printable, lines))) for title, lines in lists.items())
    return printable(kept.name), _pairs(facts), _pairs(audit_facts(kept.audit) if kept.audit else {}), titled


def _pairs(values: Mapping[str, str | None]) -> tuple[tuple[str, str], ...]:
    return tuple((printable(name), printable(value)) for name, value in values.items() if value)


def render_page(name: str, *, scripts: Sequence[str] = (), images: str = "data:", **values: object) -> str:
    style, script = _inlined(("page.css", f"{name}.css")), _inlined(scripts)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        f"img-src {images}; base-uri 'none'; form-action 'none'"
    )
    return _TEMPLATES.get_template(f"{name}.html").render(values, style=style, script=script, policy=policy)


def _inlined(names: Sequence[str]) -> Markup:
    return Markup("".join((files(_PACKAGE) / "assets" / name).read_text("utf-8") for name in names))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
