"""A run as CSV, with a row for each cell."""

import csv
import io
import re

from orchestrator.reports.model import Report
from orchestrator.support.text import printable

_FIELDS = (
    "status",
    "stage",
    "as_expected",
    "known_failure",
    "cached",
    "seconds",
    "runtime",
    "gpu",
    "commit",
    "release",
)
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def spreadsheet(report: Report) -> str:
    cells, facts = report.run.cells, report.facts
    axes = list(dict.fromkeys(axis for cell in cells for axis in cell.axes))
    tools = list(dict.fromkeys(tool for cell in cells for tool in cell.versions))
    own = [*_FIELDS, "category", "cause", *(f"found {tool}" for tool in tools), "date", "source", "hardware", "id"]
    # An axis keeps its name, and a column of ours that would repeat it gives way.
    rows: list[list[object]] = [[*axes, *(f"result {name}" if name in axes else name for name in own)]]
    for cell in cells:
        rows.append(
            [
                *(cell.axes.get(axis) for axis in axes),
                *(getattr(cell, name) for name in _FIELDS),
                cell.diagnosis and cell.diagnosis.category.value,
                report.explanation(cell),
                *(cell.versions.get(tool) for tool in tools),
                *(facts[name] for name in ("date", "source", "hardware")),
                cell.id,
            ]
        )
    csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([map(_as_text, row) for row in rows])
    return output.getvalue()


def _as_text(value: object) -> str:
    """A spreadsheet runs what looks like a formula, even in quotes."""
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text
