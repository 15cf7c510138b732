"""A report in each format that is a text."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.reports import bisect
from orchestrator.reports.html import bisect_page, run_page
from orchestrator.reports.junit import junit
from orchestrator.reports.markdown import markdown
from orchestrator.reports.model import Report
from orchestrator.reports.privacy import public_bisect
from orchestrator.reports.spreadsheet import spreadsheet
from orchestrator.reports.svg import svg
from orchestrator.store.bisects import Bisect
from orchestrator.store.records import Run


def _json(report: Report) -> str:
    changes = {"changes": asdict(report.comparison)} if report.comparison else {}
    return json.dumps(report.run.document() | changes, indent=2) + "\n"


FORMATS: dict[str, Callable[[Report], str]] = {
    "md": markdown,
    "html": run_page,
    "json": _json,
    "csv": spreadsheet,
    "junit": junit,
    "svg": svg,
}


def render(stored: Run | Bisect, results: Path, kind: str) -> str:
    if isinstance(stored, Run):
        if kind not in FORMATS:
            raise InputError(f"A run has no {kind} format. Use one of {', '.join(FORMATS)}.")
        return FORMATS[kind](Report.of(stored, results))
    if kind == "md":
        return bisect.markdown(public_bisect(stored))
    if kind not in ("html", "json"):
        raise InputError(f"A bisect has no {kind} format. Use md, html or json.")
    return bisect_page(stored, results) if kind == "html" else json.dumps(stored.document(), indent=2) + "\n"
