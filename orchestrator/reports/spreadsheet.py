"""A run as CSV, with a row for each cell."""

import csv
import io
import re

from orchestrator.reports.model import Report
from orchestrator.store.records import Outcome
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
_SEEN = ("kernels launched", "own kernels launched", "kernels refused", "kernels built", "targets", "ptx", "warnings")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def spreadsheet(report: Report) -> str:
    report = report.public
    cells, facts = report.run.cells, report.facts
    axes = list(dict.fromkeys(axis for cell in cells for axis in cell.axes))
    tools = list(dict.fromkeys(tool for cell in cells for tool in cell.versions))
    own = [*_FIELDS, "category", "cause", *(f"found {tool}" for tool in tools), "date", "source", "hardware", "id"]
    own += [*_SEEN, "steps"]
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
                *_seen(cell),
                " ".join(report.run.steps),
            ]
        )
    csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL).writerows([map(_as_text, row) for row in rows])
    return output.getvalue()


def _seen(cell: Outcome) -> list[object]:
    """The values of `_SEEN`. What was not observed is empty, and not 0."""
    kernels, code = cell.kernels, cell.device_code
    ran = (kernels.launched, kernels.own, kernels.refused) if kernels else (None, None, None)
    built = (code.kernels, " ".join(code.targets), " ".join(code.ptx)) if code else (None, None, None)
    return [*ran, *built, "; ".join(cell.warnings)]


def _as_text(value: object) -> str:
    """A spreadsheet runs what looks like a formula, even in quotes."""
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text
