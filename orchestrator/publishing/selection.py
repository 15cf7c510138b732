"""What a `publish` takes from the results folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.reports.model import Report
from orchestrator.reports.words import totals
from orchestrator.store.bisects import Bisect, Bisects
from orchestrator.store.finding import find_stored
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.support.text import printable


@dataclass(frozen=True)
class Selection:
    """`reports` are oldest first."""

    results: Path
    reports: Sequence[Report]
    bisects: Sequence[Bisect]
    warnings: Sequence[str] = ()

    @property
    def title(self) -> str:
        run = self.reports[-1].run if self.reports else None
        return printable(f"{run.matrix}: {totals(run.cells)}" if run else f"a bisect of {self.bisects[-1].matrix}")


def select(folder: Path, name: str | None, rows: Sequence[str], columns: Sequence[str]) -> Selection:
    """The one that is named, or else all that are finished."""
    if name:
        stored, results = find_stored(folder, name)
        if not stored.finished:
            raise InputError(f"{stored.id} was cut short, or is still running. Run it to its end, then publish.")
        runs, bisects, warnings = ([stored], [], []) if isinstance(stored, Run) else ([], [stored], list[str]())
    else:
        runs, bisects, warnings = _all_finished(results := Results(folder))
        warnings += _narrowed(runs)
    if not (runs or bisects):
        remedy = "Run a matrix first, or name another folder with --results."
        raise InputError("\n".join([*warnings, f"{folder} holds no finished run to publish. {remedy}"]))
    # The chosen axes must suit the newest run. Older ones may have had others.
    reports = [Report.of(run, results.folder, _its(run, rows), _its(run, columns)) for run in runs[:-1]]
    reports += [Report.of(run, results.folder, rows, columns) for run in runs[-1:]]
    return Selection(results.folder, reports, bisects, warnings)


def _all_finished(results: Results) -> tuple[list[Run], list[Bisect], list[str]]:
    store = Bisects(results)
    found: list[Run | Bisect] = []
    warnings = []
    for load, ids in ((results.load, results.run_ids()), (store.load, store.ids())):
        for name in ids:
            try:
                found.append(load(name))
            except InputError as error:
                warnings.append(f"Left out: {error}")
    warnings += [f"Left out: {each.id} is unfinished." for each in found if not each.finished]
    finished = [each for each in found if each.finished]
    return [e for e in finished if isinstance(e, Run)], [e for e in finished if isinstance(e, Bisect)], warnings


def _narrowed(runs: Sequence[Run]) -> list[str]:
    """One cell that was repeated with --only would otherwise stand for the whole matrix, unnoticed."""
    return [
        f"The table and the badge show the newest run, which has only {len(newest.planned)} of the "
        f"{len(wider.planned)} cells of {wider.id}. If it used --only, run the whole matrix and publish again."
        for newest in runs[-1:]
        for wider in [run for run in runs if run.matrix == newest.matrix and set(run.planned) > set(newest.planned)][
            -1:
        ]
    ]


def _its(run: Run, axes: Sequence[str]) -> list[str]:
    return [axis for axis in axes if any(axis in cell.axes for cell in run.cells)]
