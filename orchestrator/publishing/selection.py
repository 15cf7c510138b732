"""What a `publish` takes from the results folder, and how each matrix stands by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.reports.model import Report, check_axes
from orchestrator.reports.privacy import Privacy
from orchestrator.reports.wording import is_partial, summary
from orchestrator.store.bisects import Bisect, BisectStore
from orchestrator.store.lookup import find_stored
from orchestrator.store.records import Outcome, Run
from orchestrator.store.results import Results
from orchestrator.support.text import printable


class Standing:
    """How a matrix stands: its newest whole run, brought up to date by the partial runs since.

    A badge that showed only the newest run would turn green when one passing cell is repeated with `--only`.
    The runs may come in any order. Of two with the same id, the later one given is used.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        ordered = sorted({run.id: run for run in runs}.values(), key=lambda run: run.id)
        start = max((index for index, run in enumerate(ordered) if not is_partial(run)), default=0)
        # Public, as some may have come from a site, and a cell must have one id in all of them.
        ordered = [Privacy.of(run).record(run) for run in ordered[start:]]
        self.privacy = Privacy({cell.host for run in runs for cell in run.cells})
        self._cells: dict[str, Outcome] = {}
        origins = {}
        for run in ordered:
            for cell in run.cells:
                if _supersedes(cell, run, self._cells.get(cell.id)):
                    self._cells[cell.id], origins[cell.id] = cell, run.id
        giving = set(origins.values())
        self.shown = [run for run in ordered if run.id in giving] or ordered[:1]
        self.whole = None if is_partial(ordered[0]) else ordered[0]
        # The runs that a later Standing needs, to come to the same table.
        self.runs = [run for run in ordered if run is ordered[0] or run.id in giving]

    @property
    def run(self) -> Run:
        """One run with each cell's newest result. It is partial only if no whole run is known."""
        newest, cells = self.shown[-1], tuple(self._cells.values())
        steps = tuple(step for step in newest.steps if all(step in run.steps for run in self.shown))
        merged = replace(newest, steps=steps, cells=cells)
        if self.whole:
            return replace(merged, finished=self.whole.finished, only=(), planned=tuple(self._cells))
        planned = tuple(dict.fromkeys(name for run in self.shown for name in run.planned))
        choices = dict.fromkeys(" ".join(run.only) for run in self.shown if run.only)
        only = (", or ".join(choices),) if choices else ()
        finished = (newest.finished or newest.started) if only and len(planned) == len(cells) else None
        return replace(merged, finished=finished, only=only, planned=planned)


@dataclass(frozen=True)
class Selection:
    """The runs and bisects to publish, oldest first."""

    results: Path
    runs: Sequence[Run]  # each of them gets a page
    bisects: Sequence[Bisect]
    evidence: Sequence[Run]  # all that count for how their matrices stand, unfinished ones too
    rows: Sequence[str]
    columns: Sequence[str]
    warnings: list[str]  # for the user. Publishing adds to them

    @property
    def title(self) -> str:
        run = self.runs[-1] if self.runs else None
        return printable(f"{run.matrix}: {summary(run)}" if run else f"a bisect of {self.bisects[-1].matrix}")

    @property
    def matrices(self) -> list[str]:
        """The names of those that have a run to publish, the newest first."""
        return list(dict.fromkeys(run.matrix for run in reversed(self.runs)))

    def report(self, run: Run) -> Report:
        return Report(run, self.results, self.rows, self.columns)

    def standing(self, matrix: str, published: Sequence[Run] = ()) -> Standing:
        """How a matrix stands. `published` are runs that a site knows, whose results may be gone."""
        return Standing([*published, *(run for run in self.evidence if run.matrix == matrix)])

    def table(self, standing: Standing) -> Report:
        sources = tuple(run.started for run in standing.shown) if len(standing.shown) > 1 else ()
        return replace(self.report(standing.run), sources=sources, privacy=standing.privacy)


def select(folder: Path, name: str | None, rows: Sequence[str], columns: Sequence[str]) -> Selection:
    """Selects the run or the bisect that is named, or else all that are finished."""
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
        warnings += _narrowed(runs) if runs else []
    if not (runs or bisects):
        remedy = "Run a matrix first, or name another folder with --results."
        raise InputError("\n".join([*warnings, f"{folder} holds no finished run to publish. {remedy}"]))
    if runs:  # The chosen axes must suit the newest run. Older ones may have had others.
        check_axes(runs[-1], rows, columns)
    return Selection(results.folder, runs, bisects, evidence, rows, columns, warnings)


def _supersedes(cell: Outcome, run: Run, earlier: Outcome | None) -> bool:
    """Whether a result replaces an earlier one. A failure stands until the cell fails anew, or passes that step."""
    if not earlier or earlier.status != "fail" or cell.status == "fail":
        return True
    return earlier.stage in run.steps and cell.passed(earlier.stage)


def _all_stored(results: Results) -> tuple[list[Run], list[Bisect], list[str]]:
    """Every run and bisect, and a warning for each that cannot be read."""
    store = BisectStore(results)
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
    """A warning that says what becomes of the cells that the newest run lacks."""
    newest = runs[-1]
    wider = [run for run in runs if run.matrix == newest.matrix and set(run.planned) > set(newest.planned)]
    if not wider:
        return []
    share = f"{len(newest.planned)} of the {len(wider[-1].planned)} cells of {wider[-1].id}"
    fate = "keep their earlier results" if is_partial(newest) else "have left the matrix"
    return [f"The newest run has only {share}. The others {fate}."]
