"""How a matrix stands: its newest whole run, brought up to date by the partial runs since.

A badge or a table that showed only the newest run would turn green when one passing cell is repeated with `--only`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.reports.changes import got_past
from orchestrator.reports.model import Report
from orchestrator.reports.public import Privacy
from orchestrator.reports.words import is_partial
from orchestrator.store.records import Outcome, Run


class Standing:
    """Made from runs of one matrix, in any order. Of two with the same id, the later one given is used."""

    def __init__(self, runs: Sequence[Run]) -> None:
        ordered = sorted({run.id: run for run in runs}.values(), key=lambda run: run.id)
        start = max((place for place, run in enumerate(ordered) if not is_partial(run)), default=0)
        # Public, as some may have come from a site, and a cell must have one id in all of them.
        ordered = [Privacy.of(run).record(run) for run in ordered[start:]]
        self._hosts = {cell.host for run in runs for cell in run.cells}
        self._cells: dict[str, Outcome] = {}
        origins = {}
        for run in ordered:
            for cell in run.cells:
                if _supersedes(cell, run, self._cells.get(cell.id)):
                    self._cells[cell.id], origins[cell.id] = cell, run.id
        giving = set(origins.values())
        self._shown = [run for run in ordered if run.id in giving] or ordered[:1]
        self.whole = None if is_partial(ordered[0]) else ordered[0]
        # The runs that a later Standing needs, to come to the same table.
        self.runs = [run for run in ordered if run is ordered[0] or run.id in giving]

    @property
    def run(self) -> Run:
        """One run with each cell's newest result. It is partial only if no whole run is known."""
        newest, cells = self._shown[-1], tuple(self._cells.values())
        steps = tuple(step for step in newest.steps if all(step in run.steps for run in self._shown))
        if self.whole:
            return replace(
                newest, finished=self.whole.finished, only=(), steps=steps, planned=tuple(self._cells), cells=cells
            )
        planned = tuple(dict.fromkeys(name for run in self._shown for name in run.planned))
        choices = dict.fromkeys(" ".join(run.only) for run in self._shown if run.only)
        only = (", or ".join(choices),) if choices else ()
        finished = (newest.finished or newest.started) if only and len(planned) == len(cells) else None
        return replace(newest, finished=finished, only=only, steps=steps, planned=planned, cells=cells)

    def report(self, results: Path, rows: Sequence[str], columns: Sequence[str]) -> Report:
        report = report_of(self.run, results, rows, columns)
        sources = tuple(run.started for run in self._shown) if len(self._shown) > 1 else ()
        return replace(report, sources=sources, privacy=Privacy(self._hosts))


def report_of(run: Run, results: Path, rows: Sequence[str], columns: Sequence[str]) -> Report:
    """Laid out by those of the chosen axes that this run has."""
    axes = {axis for cell in run.cells for axis in cell.axes}
    return Report.of(run, results, [each for each in rows if each in axes], [each for each in columns if each in axes])


def _supersedes(cell: Outcome, run: Run, earlier: Outcome | None) -> bool:
    """A failure stands until the cell fails anew, or gets past the step that failed."""
    if not earlier or earlier.status != "fail" or cell.status == "fail":
        return True
    return earlier.stage in run.steps and got_past(cell, earlier.stage)
