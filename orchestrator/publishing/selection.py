"""What a `publish` takes from the results folder, and how each matrix stands by it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.reports.model import Report, check_axes
from orchestrator.reports.privacy import Privacy
from orchestrator.reports.published import without_host_details
from orchestrator.reports.wording import EXPLORED, summary
from orchestrator.store.bisects import Bisect, BisectStore
from orchestrator.store.lookup import find_stored
from orchestrator.store.records import Outcome, Run
from orchestrator.store.results import Results
from orchestrator.support.hashing import digest
from orchestrator.support.text import printable


class Standing:
    """How a matrix stands: its newest whole run, brought up to date by the partial runs since.

    A badge that showed only the newest run would turn green when one passing cell is repeated with `--only`.
    The runs may come in any order. Of two with the same id, the later one given is used.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.weighed = {run.id for run in runs}
        merged = {name for run in runs for name in run.merges}
        ordered = sorted({run.id: run for run in runs if run.id not in merged}.values(), key=_age)
        # An exploration that settled every cell replaces earlier ones, which chose other cells. It replaces no run.
        ordered = [
            run
            for index, run in enumerate(ordered)
            if not (run.exploration and any(later.settles(run.failed_stages) for later in ordered[index + 1 :]))
        ]
        start = max((index for index, run in enumerate(ordered) if not run.is_partial), default=0)
        # Public, as some may have come from a site, and a cell must have one id in all of them.
        ordered = [without_host_details(Privacy.of(run).record(run)) for run in ordered[start:]]
        self.privacy = Privacy({host for run in runs for cell in run.cells for host in (cell.host, cell.built_on)})
        self._cells: dict[str, Outcome] = {}
        origins = {}
        for run in ordered:
            for cell in run.cells:
                if _supersedes(cell, run, self._cells.get(cell.id)):
                    self._cells[cell.id], origins[cell.id] = cell, run.id
        giving = set(origins.values())
        self.shown = [run for run in ordered if run.id in giving] or ordered[:1]
        self.whole = None if ordered[0].is_partial else ordered[0]
        # A shard knows how many cells the matrix has now, which an older whole run may fall short of.
        sizes = [run.shard.total for run in ordered if run.shard and not run.only]
        self._shard = next((run.shard for run in reversed(ordered) if run.shard), None)
        self._has_all = bool(self.whole) and len(self._cells) >= max(sizes[-1:], default=0)
        # The runs that a later Standing needs, to come to the same table.
        self.runs = [run for run in ordered if run is ordered[0] or run.id in giving]

    @property
    def run(self) -> Run:
        """One run with each cell's newest result. It is partial unless a whole run is known."""
        newest, cells = self.shown[-1], tuple(self._cells.values())
        steps = tuple(step for step in newest.steps if all(step in run.steps for run in self.shown))
        merged = replace(newest, steps=steps, cells=cells)
        if len(self.shown) > 1:  # ranges rest on the cells of their own run, and others may contradict them
            merged = replace(merged, exploration=None)
        if self.whole and self._has_all:
            return replace(
                merged, finished=self.whole.finished, only=(), shard=None, planned=tuple(self._cells), exploration=None
            )
        planned = tuple(dict.fromkeys(name for run in self.shown for name in run.planned))
        choices = dict.fromkeys(" ".join(run.only) for run in self.shown if run.only)
        if not merged.exploration and any(run.exploration for run in self.shown):
            choices[EXPLORED] = None
        only = (", or ".join(choices),) if choices else ()
        merged = replace(merged, only=only, shard=self._shard, planned=planned)
        is_finished = merged.is_selection and len(planned) == len(cells)
        return replace(merged, finished=(newest.finished or newest.started) if is_finished else None)

    @property
    def differences(self) -> tuple[str, ...]:
        """What the runs that are shown do not share, beside their cells' axes."""
        sources: dict[object, set[str]] = defaultdict(set)
        for cell in self._cells.values():
            if cell.files:
                sources[cell.axes.get("commit"), cell.axes.get("release")].add(cell.files)
        # Known failures change no status.
        settings = {digest(run.settings | {"known_failures": ""}) for run in self.shown if run.settings}
        kinds = {
            "sources": max(sources.values(), key=len, default=()),
            "steps": {digest(run.scripts) for run in self.shown if run.scripts},
            "settings": settings,
        }
        return tuple(name for name, found in kinds.items() if len(found) > 1)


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
        return Report(run, self.results, self.rows, self.columns).for_visitors

    def standing(self, matrix: str, published: Sequence[Run] = ()) -> Standing:
        """How a matrix stands. `published` are runs that a site knows, whose results may be gone."""
        return Standing([*published, *(run for run in self.evidence if run.matrix == matrix)])

    def table(self, standing: Standing) -> Report:
        sources = tuple(run.started for run in standing.shown) if len(standing.shown) > 1 else ()
        differ = standing.differences if sources else ()
        report = Report(standing.run, self.results, self.rows, self.columns, sources=sources, differences=differ)
        return replace(report, privacy=standing.privacy).for_visitors


def select(folder: Path, name: str | None, rows: Sequence[str], columns: Sequence[str]) -> Selection:
    """Selects the run or the bisect that is named, or else all that are finished."""
    if name:
        stored, results = find_stored(folder, name)
        if not stored.finished:
            raise InputError(f"{stored.id} was cut short, or is still running. Run it to its end, then publish.")
        runs, bisects = ([stored], []) if isinstance(stored, Run) else ([], [stored])
        evidence, warnings = list(runs), list[str]()
        if isinstance(stored, Run) and (stored.is_selection or name == stored.matrix):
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


def _age(run: Run) -> tuple[str, str]:
    """Sorts runs by when their builds began. To merge old shards, or to finish an old run, does not make them new."""
    return min((run.id, *run.made_from)), run.id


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
    fate = "keep their earlier results" if newest.is_partial else "have left the matrix"
    return [f"The newest run has only {share}. The others {fate}."]
