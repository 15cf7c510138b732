"""A run as CSV, with a row for each cell."""

import csv
import io
import re

from orchestrator.reports.model import Report
from orchestrator.reports.wording import explanation, extent, patch_names
from orchestrator.store.records import Outcome
from orchestrator.support.text import printable

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def spreadsheet(report: Report) -> str:
    report = report.public
    cells, axes = report.run.cells, report.layout.values
    tools = list(dict.fromkeys(tool for cell in cells for tool in cell.versions))
    facts = {name: report.facts[name] for name in ("date", "source", "hardware")}
    names = [*_columns(Outcome("", {}, "skip"), tools, facts), "steps", "part", "patches"]
    writer = csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL)
    # An axis keeps its name, and a column of ours that would repeat it gives way.
    writer.writerow(map(_as_text, [*axes, *(f"result {name}" if name in axes else name for name in names)]))
    steps, part = " ".join(report.run.steps), "; ".join(extent(report.run).values())
    for cell in cells:
        values = [*map(cell.axes.get, axes), *_columns(cell, tools, facts).values(), steps, part, patch_names(cell)]
        writer.writerow(map(_as_text, values))
    return output.getvalue()


def _columns(cell: Outcome, tools: list[str], facts: dict[str, str]) -> dict[str, object]:
    """A cell's values, by the name of their column. What was not observed is None, and not 0."""
    kernels, code = cell.kernels, cell.device_code
    return {
        **{name: getattr(cell, name) for name in ("status", "stage", "as_expected", "known_failure", "cached")},
        **{name: getattr(cell, name) for name in ("seconds", "runtime", "gpu", "commit", "release")},
        "category": cell.diagnosis and cell.diagnosis.category.value,
        "cause": explanation(cell),
        **{f"found {tool}": cell.versions.get(tool) for tool in tools},
        **facts,
        "id": cell.id,
        "kernels launched": kernels and kernels.launched,
        "own kernels launched": kernels and kernels.own,
        "kernels refused": kernels and kernels.refused,
        "kernels built": code and code.kernels,
        "targets": code and " ".join(code.targets),
        "ptx": code and " ".join(code.ptx),
        "warnings": "; ".join(cell.warnings),
        "libraries added": " ".join(cell.added_libraries),
        "emulated": cell.emulated,
    }


def _as_text(value: object) -> str:
    """A value as inert text. A spreadsheet runs what looks like a formula, even in quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    text = "" if value is None else printable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text
