"""Chooses the cells of a reproduction, a few at a time, from the results so far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator.bisection.failure import is_host_trouble
from orchestrator.catalog.images import needs_image
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext
from orchestrator.reproduction.case import Case
from orchestrator.reproduction.comparison import Match, errors_of, find_match
from orchestrator.reproduction.messages import Message
from orchestrator.scaffold.draft import DraftCell, Role, Values, jobs_of
from orchestrator.scaffold.from_report.stack import cuda_of
from orchestrator.store.records import Outcome


@dataclass(frozen=True)
class Trial:
    """A cell that ran, and how its failure compares with the report's."""

    cell: DraftCell
    outcome: Outcome
    errors: Sequence[Message]
    match: Match | None

    def gets_past(self, failed: "Trial") -> bool:
        return self.outcome.passed(failed.outcome.stage)

    def changes_from(self, other: "Trial") -> dict[str, str | None]:
        """Its values where they differ from the other's. None stands for an axis that it lacks."""
        return _changes(self.outcome.axes, other.outcome.axes)


class Trials:
    """The candidates for the reporter's cell until one has the error, and then its neighbours."""

    def __init__(self, case: Case, context: RunContext, budget: int) -> None:
        self._case, self._context, self._budget = case, context, budget
        self._asked: dict[str, DraftCell] = {}
        self._done: dict[str, Trial] = {}

    @property
    def done(self) -> list[Trial]:
        return list(self._done.values())

    @property
    def failing(self) -> Trial | None:
        """The first cell that has the report's error."""
        return next((trial for trial in self.done if trial.match), None)

    def next_jobs(self, outcomes: Mapping[str, Outcome]) -> list[Job]:
        """The jobs to run next, given the outcomes of all those before. With none, the work is done."""
        self.record(outcomes)
        failing = self.failing
        wanted = self._neighbours(failing) if failing else self._next_candidate()
        jobs = {job.cell.id: (job, cell) for job, cell in wanted}
        chosen = list(jobs.values())[: self._budget - len(self._asked)]
        self._asked |= {job.cell.id: cell for job, cell in chosen}
        return [job for job, _ in chosen]

    def record(self, outcomes: Mapping[str, Outcome]) -> None:
        for name, cell in self._asked.items():
            if name in outcomes and name not in self._done:
                errors = errors_of(outcomes[name], self._context.results.folder)
                self._done[name] = Trial(cell, outcomes[name], errors, find_match(self._case.errors, errors))

    def _next_candidate(self) -> Iterator[tuple[Job, DraftCell]]:
        if self._done and not self._may_another_help(self.done[-1].outcome):
            return
        for cell in [*self._stand_ins(), *self._case.candidates]:
            if (job := self._job(cell)).cell.id not in self._asked:
                yield job, cell
                return

    def _stand_ins(self) -> list[DraftCell]:
        """The cells with the nearest toolkits, if the reporter's could not be installed."""
        if not (self._done and self.done[0].outcome.stage == "environment"):
            return []
        first, *others = self._case.draft.cells
        near = [cell for cell in others if cell.role is Role.NEIGHBOUR and cuda_of(cell.axes) != cuda_of(first.axes)]
        return sorted(near, key=lambda cell: "cuda" not in cell.axes or needs_image(cell.axes["cuda"].text))

    def _may_another_help(self, last: Outcome) -> bool:
        """Whether another guess could show the error, which takes an error to look for and a step that can run."""
        lacks_gpu = self._case.draft.failed_step == "smoke" and last.status in ("pass", "built") and not last.gpu
        return bool(self._case.errors) and not lacks_gpu and not (is_host_trouble(last) and last.stage == "source")

    def _neighbours(self, failing: Trial) -> Iterator[tuple[Job, DraftCell]]:
        """For each axis that no value has cured yet, the next value. The version that worked comes first."""
        draft = self._case.draft
        cured = {frozenset(trial.changes_from(failing)) for trial in self.done if trial.gets_past(failing)}
        for cell in sorted(draft.cells, key=lambda cell: cell.role is not Role.WORKED):
            if failing.cell in (*draft.alternatives, *draft.cells[1:]):
                cell = replace(cell, axes=_moved(cell.axes, draft.cells[0].axes, failing.cell.axes))
            job = self._job(cell)
            changed = frozenset(_changes(job.cell.axes, failing.outcome.axes))
            if job.cell.id not in self._asked and not job.skip and (changed not in cured or cell.role is Role.WORKED):
                cured.add(changed)  # as far as this round goes
                yield job, cell

    def _job(self, cell: DraftCell) -> Job:
        (drafted,) = jobs_of(replace(self._case.draft, cells=(cell,)))
        return self._context.planner.job(drafted.cell)


def _changes(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str | None]:
    return {axis: ours.get(axis) for axis in {**ours, **theirs} if ours.get(axis) != theirs.get(axis)}


def _moved(neighbour: Values, first: Values, base: Values) -> Values:
    """The cell that differs from `base` as `neighbour` does from `first`."""
    changed = {axis: value for axis, value in neighbour.items() if axis not in first or first[axis].text != value.text}
    return {axis: value for axis, value in base.items() if axis in neighbour or axis not in first} | changed
