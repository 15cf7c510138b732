"""What a `publish` takes from the results folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.publishing.standing import Standing, report_of
from orchestrator.reports.model import Report
from orchestrator.reports.pivot import pivot
from orchestrator.reports.words import is_partial, summary
from orchestrator.store.bisects import Bisect, Bisects
from orchestrator.store.finding import find_stored
from orchestrator.store.records import Run
from orchestrator.store.results import Results
from orchestrator.support.text import printable


@dataclass(frozen=True)
class Selection:
    """The runs and bisects to publish, oldest first."""

    results: Path
    runs: Sequence[Run]  # each of them gets a page
    bisects: Sequence[Bisect]
    evidence: Sequence[Run]  # all that count for how their matrices stand, unfinished ones too
    rows: Sequence[str] = ()
    columns: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def title(self) -> str:
        run = self.runs[-1] if self.runs else None
        return printable(f"{run.matrix}: {summary(run)}" if run else f"a bisect of {self.bisects[-1].matrix}")

    @property
    def matrices(self) -> list[str]:
        """The names of those that have a run to publish, the newest first."""
        return list(dict.fromkeys(run.matrix for run in reversed(self.runs)))

    def report(self, run: Run) -> Report:
        return report_of(run, self.results, self.rows, self.columns)

    def standing(self, matrix: str, published: Sequence[Run] = ()) -> Standing:
        """`published` are runs that a site knows, whose results may be gone."""
        return Standing([*published, *(run for run in self.evidence if run.matrix == matrix)])

    def table(self, standing: Standing) -> Report:
        return standing.report(self.results, self.rows, self.columns)


def select(folder: Path, name: str | None, rows: Sequence[str], columns: Sequence[str]) -> Selection:
    """The one that is named, or else all that are finished."""
    if name:
        stored, results = find_stored(folder, name)
        if not stored.finished:
            raise InputError(f"{stored.id} was cut short, or is still running. Run it to its end, then publish.")
        runs, bisects = ([stored], []) if isinstance(stored, Run) else ([], [stored])
        evidence, warnings = list(runs), list[str]()
        if isinstance(stored, Run) and (stored.only or name == stored.matrix):
            others, _, _ = _all_stored(results)
            evidence += [run for run in others if run.id < stored.id or name == stored.matrix]
    else:
        evidence, bisects, warnings = _all_stored(results := Results(folder))
        everything: list[Run | Bisect] = [*evidence, *bisects]
        warnings += [f"{each.id} is unfinished, so it gets no page." for each in everything if not each.finished]
        runs, bisects = [run for run in evidence if run.finished], [each for each in bisects if each.finished]
        warnings += _narrowed(runs)
    if not (runs or bisects):
        remedy = "Run a matrix first, or name another folder with --results."
        raise InputError("\n".join([*warnings, f"{folder} holds no finished run to publish. {remedy}"]))
    if runs:  # The chosen axes must suit the newest run. Older ones may have had others.
        pivot(runs[-1].cells, rows, columns)
    return Selection(results.folder, runs, bisects, evidence, rows, columns, warnings)


def _all_stored(results: Results) -> tuple[list[Run], list[Bisect], list[str]]:
    """With a warning for each that cannot be read."""
    store = Bisects(results)
    found: list[Run | Bisect] = []
    warnings = []
    for load, ids in ((results.load, results.run_ids()), (store.load, store.ids())):
        for name in ids:
            try:
                found.append(load(name))
            except InputError as error:
                warnings.append(f"Left out: {error}")
    return [e for e in found if isinstance(e, Run)], [e for e in found if isinstance(e, Bisect)], warnings


def _narrowed(runs: Sequence[Run]) -> list[str]:
    """Says what becomes of the cells that the newest run lacks."""
    if not runs:
        return []
    newest = runs[-1]
    wider = [run for run in runs if run.matrix == newest.matrix and set(run.planned) > set(newest.planned)]
    if not wider:
        return []
    fate = "The others keep their earlier results." if is_partial(newest) else "The others have left the matrix."
    return [
        f"The newest run has only {len(newest.planned)} of the {len(wider[-1].planned)} cells of {wider[-1].id}. {fate}"
    ]
