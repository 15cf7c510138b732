"""Chooses the table for a README's block, so that the one there is not lost by surprise."""

import re
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.publishing.readme import read_block
from orchestrator.publishing.selection import Selection
from orchestrator.reports.markdown import markdown
from orchestrator.reports.markdown_text import text
from orchestrator.reports.model import Report
from orchestrator.reports.words import is_partial

_HEADING = re.compile(r"\s*### (?P<matrix>.*): (?P<totals>\d+ [a-z]+[^:\r\n]*)")
_FAILING = re.compile(r"<!-- cudamatrix:failing ([^>]*) -->")


def table_for(readme: Path, chosen: Selection, *, is_named: bool) -> tuple[str, str]:
    """The name of a matrix, and its table. Unless a run is named, a block stays with the matrix that it shows."""
    block = read_block(readme)
    heading = _HEADING.match(block)
    shown = [name for name in chosen.matrices if heading and text(name) == heading["matrix"]]
    if heading and not shown and not is_named:
        raise InputError(
            f"{readme} shows the table of {heading['matrix']}, and {chosen.results} has no finished run of that. "
            f"Run it, or name another to show: cudamatrix publish {chosen.matrices[0]} --readme {readme}"
        )
    matrix = (shown or chosen.matrices)[0]
    report = chosen.table(chosen.standing(matrix))
    if not is_partial(report.run):
        return matrix, markdown(report)
    if heading and shown and " fail" in heading["totals"] and not _covers_failures(report, block):
        raise InputError(
            f"{readme} shows a failing cell, and {chosen.results} has only a part of {matrix}, which could hide it. "
            "Run the whole matrix and publish again, or empty the block first."
        )
    failing = " ".join(_mark(cell.id) for cell in report.run.cells if cell.status == "fail")
    return matrix, markdown(report) + (f"\n<!-- cudamatrix:failing {failing} -->\n" if failing else "")


def _covers_failures(report: Report, block: str) -> bool:
    """A partial table lists its failing cells, so that a later one which has verdicts on them may replace it."""
    listed = _FAILING.search(block)
    judged = {_mark(cell.id) for cell in report.run.cells if cell.status in ("pass", "fail")}
    return listed is not None and judged.issuperset(listed[1].split())


def _mark(cell_id: str) -> str:
    return cell_id.rpartition("-")[2]
