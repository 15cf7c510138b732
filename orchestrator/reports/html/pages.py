"""Fills the templates. A page's policy lets only its own style and script run."""

import base64
import hashlib
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from orchestrator.reports import wording
from orchestrator.reports.bisect import evidence, headline, short
from orchestrator.reports.html.details import details, excerpt, plain
from orchestrator.reports.model import Report
from orchestrator.reports.pivot import shortened
from orchestrator.reports.privacy import Privacy
from orchestrator.reports.wording import look
from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Outcome
from orchestrator.support.text import printable

_PACKAGE = "orchestrator.reports.html"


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
        if not self.ok:
            return "known", "!", "needs a look" if self.kind == "run" else "no answer"
        if self.kind == "run" and " fail" in self.summary:
            return "known", "\u25b3", "known failures"
        if self.kind == "run" and " built" in self.summary:
            return "built", "\u25cb", "built, not all seen to run"
        if self.partial:
            return "skip", "\u2013", "some cells only"
        if self.kind == "run" and wording.BUILD_ONLY in self.summary:
            return "pass", "\u2713", "builds"
        return "pass", "\u2713", "as expected" if self.kind == "run" else "answered"


def run_page(report: Report) -> str:
    report = report.public
    cells, layout = report.run.cells, report.layout
    axes = (*layout.row_axes, *layout.column_axes)
    values = {axis: list(dict.fromkeys(cell.axes.get(axis) for cell in cells)) for axis in axes}
    filters = {axis: each for axis, each in values.items() if len(each) > 1}
    examples = {wording.status_word(cell): cell for cell in cells}
    counts = Counter(map(wording.status_word, cells))
    order = list(wording.MEANINGS)
    statuses = sorted(examples, key=lambda word: (order.index(word.removesuffix(" (unexpected)")), word))
    return _page(
        "run",
        scripts=("copy.js", "run.js"),
        report=report,
        run=report.run,
        layout=layout,
        findings=_findings(report),
        filters=filters,
        statuses=[(examples[word], counts[word]) for word in statuses],
        notes=wording.notes(report.run),
        legend=wording.legend(report.run),
        details=Markup(details(report, filters)),
    )


def bisect_page(bisect: Bisect, results: Path) -> str:
    privacy = Privacy.of(bisect)
    bisect = privacy.record(bisect)
    probe = evidence(bisect)
    shown = probe or next(iter(bisect.probes), None)
    return _page(
        "bisect",
        scripts=("copy.js",),
        bisect=bisect,
        headline=headline(bisect),
        short=lambda value: short(bisect.axis, value),
        probe=probe,
        excerpt=excerpt(probe.outcome, results, privacy=privacy) if probe else None,
        outcome=shown.outcome if shown else None,
        command=shlex.join(bisect.command),
    )


def index_page(entries: Sequence[IndexEntry], tables: Mapping[str, IndexEntry] | None = None) -> str:
    """`entries` are newest first. At the top, each matrix has its entry in `tables`, or else its newest run."""
    latest: dict[str, IndexEntry] = {}
    for entry in entries:
        if entry.kind == "run":
            latest.setdefault(entry.name, (tables or {}).get(entry.name, entry))
    return _page("index", images="'self' data:", latest=list(latest.values()), entries=entries)


def _findings(report: Report) -> list[tuple[str, Outcome]]:
    """Each sentence with a cell that shows it. Causes that no condition on the axes explains come last."""
    cells = {cell.id: cell for cell in report.run.cells}
    found = [(sentence, cells[finding.cells[0]]) for sentence, finding in report.explained]
    covered = {name for _, finding in report.explained for name in finding.cells}
    rest: dict[tuple[str, str | None, str], list[Outcome]] = {}
    for cell in cells.values():
        if (cause := cell.diagnosis) and cell.id not in covered:
            rest.setdefault((cell.status, cell.stage, cause.signature or cause.line), []).append(cell)
    for (status, stage, _), alike in rest.items():
        who = "1 cell" if len(alike) == 1 else f"{len(alike)} cells"
        found.append((f"{who} {'failed' if status == 'fail' else 'got no verdict'} at {stage}.", alike[0]))
    return found


def _page(name: str, *, scripts: Sequence[str] = (), images: str = "data:", **values: object) -> str:
    style, script = _inlined(("page.css", f"{name}.css")), _inlined(scripts)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        f"img-src {images}; base-uri 'none'; form-action 'none'"
    )
    return _templates().get_template(f"{name}.html").render(values, style=style, script=script, policy=policy)


def _inlined(names: Sequence[str]) -> Markup:
    return Markup("".join((files(_PACKAGE) / "assets" / name).read_text("utf-8") for name in names))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _as_text(value: object) -> object:
    """Escaping alone would let control characters and lone surrogates through."""
    return value if isinstance(value, Markup) else printable(str(value))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(_PACKAGE),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "plain": plain,
        "shortened": shortened,
        "duration": wording.duration,
        "word": wording.status_word,
        "sign": wording.status_sign,
        "look": look,
        "relative": lambda path: quote(printable(path).lstrip("/")),
        "moment": lambda date: date.replace("T", " ")[:16] + " UTC" * ("T" in date),
    }
    return environment
