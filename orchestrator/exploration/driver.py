"""Runs the cells that the search asks for, and stores its answer with the run."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from orchestrator.errors import Category, InputError
from orchestrator.execution.outcomes import is_expected
from orchestrator.execution.plan import Job
from orchestrator.execution.request import RunContext
from orchestrator.exploration.answer import Answer
from orchestrator.exploration.head_start import ready_cells, stored_cells, suspects
from orchestrator.exploration.listing import Listing
from orchestrator.exploration.search import NO_VERDICT, Picture, Result, Search
from orchestrator.exploration.space import Cells, members, union
from orchestrator.matrix.model import Cell, KnownFailure
from orchestrator.scheduling.executor import Executor
from orchestrator.scheduling.run import run_jobs
from orchestrator.scheduling.worker import default_slots
from orchestrator.store.explorations import Exploration, Inferred, Verdict
from orchestrator.store.records import Outcome, Run

_MAX_MISSES = 3  # stored results that prove stale, before the rest are taken to be stale too
_HITS_FOR_A_MISS = 10  # so many that hold allow one more
_MAX_RECALLED = 32  # at once


@dataclass(frozen=True)
class Limits:
    """How far `explore` goes."""

    budget: int | None = None  # of builds
    thorough: bool = False

    def __post_init__(self) -> None:
        if self.budget is not None and self.budget < 1:
            raise InputError("`budget` must be at least 1.")


def explore(context: RunContext, executor: Executor, jobs: Sequence[Job], limits: Limits) -> Run:
    """Explores the jobs that are possible. After Ctrl-C it returns the unfinished run, with the answer so far."""
    possible = [job for job in jobs if not job.skip or (context.options.force and job.recipe.has_base)]
    if not possible:  # each is a skip, with its reason
        return run_jobs(context, executor, jobs)
    explorer = _Explorer(context, executor, possible, limits, Listing(context.matrix, jobs, possible))
    return run_jobs(context, executor, (), more=explorer.next_jobs, conclude=explorer.conclude)


def result_of(outcome: Outcome) -> Result:
    """A step that ran out of time may only have met a slow host, so nothing is inferred from it."""
    cause = outcome.diagnosis
    if outcome.status in ("pass", "built"):
        return Result(outcome.status)
    if outcome.status != "fail" or (cause and cause.category is Category.TIMEOUT):
        return NO_VERDICT
    return Result("fail", str(outcome.stage), cause.signature if cause else "")


class _Explorer:
    """Goes between the search, which knows cells by their numbers, and the run."""

    def __init__(
        self, context: RunContext, executor: Executor, jobs: Sequence[Job], limits: Limits, listing: Listing
    ) -> None:
        self._context, self._executor, self._jobs, self._limits = context, executor, jobs, limits
        self._listing = listing
        self._search = Search(listing.space, thorough=limits.thorough, suspects=suspects(context, jobs))
        self._numbers = {job.cell.id: number for number, job in enumerate(jobs)}
        self._slots = _slots(context, executor)
        # The cells that share a whole environment, a toolchain, and a wheel of torch.
        self._sharing = [
            _groups(jobs, lambda job: job.recipe),
            _groups(jobs, lambda job: (job.recipe.image, job.recipe.toolchain)),
            _groups(jobs, lambda job: (job.recipe.stack.torch, job.requested["python"])),
        ]
        self._stored: list[int] = []
        self._ready: list[int] = []

    def next_jobs(self, outcomes: Mapping[str, Outcome]) -> list[Job]:
        """First the cells with stored results, and then those that the search asks for, while the budget lasts."""
        if not outcomes:
            self._stored = stored_cells(self._context, self._jobs)
            self._ready = ready_cells(self._executor.runtimes, self._jobs)
        self._context.cancellation.check()
        ended = self._numbered(outcomes.values())
        left = (self._limits.budget or len(self._jobs)) - _builds(ended.values())
        cells = self._to_recall(ended)[:left]
        if not cells and left > 0:
            seen = {number: result_of(outcome) for number, outcome in ended.items()}
            ready = {*self._ready, *(number for number, outcome in ended.items() if outcome.environment)}
            cheap = [union(of[number] for number in ready) for of in self._sharing]
            cells = self._search.next_cells(seen, min(self._slots, left), cheap)
        return [self._jobs[number] for number in cells]

    def conclude(self, run: Run) -> Run:
        """The run with its answer, and with its cells in the order of the matrix."""
        matrix, search, ended = self._context.matrix, self._search, self._numbered(run.cells)
        picture = Picture(search, {number: result_of(outcome) for number, outcome in ended.items()})
        answer = Answer(self._listing, picture, ended, self._fits)
        results = {number: result for result, cells in picture.inferred.items() for number in members(cells)}
        inferred = [(self._jobs[number].cell, results[number]) for number in sorted(results)]
        exploration = Exploration(
            possible=len(self._jobs),
            impossible=len(matrix.cells) - len(self._jobs),
            unknown=len(self._jobs) - len(ended) - len(inferred),
            unlisted=self._unlisted(inferred, ended.values()),
            builds=_builds(run.cells),
            budget=self._limits.budget,
            thorough=self._limits.thorough,
            pairs_left_out=tuple(pair.axes for pair in search.left_out),
            scales=tuple(self._listing.scales),
            ranges=tuple(answer.ranges),
            known_failures=tuple(answer.known_failures),
        )
        return replace(
            run,
            planned=tuple(sorted(run.planned, key=self._numbers.__getitem__)),
            cells=tuple(ended[number] for number in sorted(ended)),
            exploration=exploration,
            inferred=tuple(
                Inferred(dict(cell.axes), cast(Verdict, result.status), result.stage or None)
                for cell, result in inferred
            ),
        )

    def _unlisted(self, inferred: Sequence[tuple[Cell, Result]], ended: Iterable[Outcome]) -> int:
        """How many inferred failures `known_failures` does not expect. A cell that ran shows what each would print."""
        examples, known_for = {result_of(each): each for each in ended}, self._context.matrix.known_failure_for
        failures = [(known_for(cell), result) for cell, result in inferred if result.status == "fail"]
        distinct = {(id(known), result): (known, examples[result]) for known, result in failures}
        fitting = {key for key, (known, example) in distinct.items() if known and self._fits(example, known)}
        return sum((id(known), result) not in fitting for known, result in failures)

    def _to_recall(self, ended: Mapping[int, Outcome]) -> list[int]:
        """The next cells with stored results. One that proves stale is built, so few are asked for at first."""
        asked = [ended[number] for number in self._stored if number in ended]
        misses = _builds(asked)
        hits = len(asked) - misses
        if misses >= _MAX_MISSES + hits // _HITS_FOR_A_MISS:
            return []
        return [number for number in self._stored if number not in ended][: max(self._slots, min(hits, _MAX_RECALLED))]

    def _numbered(self, outcomes: Iterable[Outcome]) -> dict[int, Outcome]:
        return {self._numbers[outcome.id]: outcome for outcome in outcomes}

    def _fits(self, outcome: Outcome, known: KnownFailure) -> bool:
        return is_expected(outcome, known, self._context.results.folder)


def _builds(outcomes: Iterable[Outcome]) -> int:
    return sum(not outcome.cached and outcome.status != "skip" for outcome in outcomes)


def _groups(jobs: Sequence[Job], key: Callable[[Job], Hashable]) -> list[Cells]:
    """For each job, all that have the same key."""
    by_recipe = {id(job.recipe): job for job in jobs}  # hashing a recipe is slow, and many jobs share one
    numbers: dict[Hashable, int] = {}
    kinds = {name: numbers.setdefault(key(job), len(numbers)) for name, job in by_recipe.items()}
    cells: dict[int, Cells] = defaultdict(int)
    for number, job in enumerate(jobs):
        cells[kinds[id(job.recipe)]] |= 1 << number
    return [cells[kinds[id(job.recipe)]] for job in jobs]


def _slots(context: RunContext, executor: Executor) -> int:
    """How many cells the hosts run at once."""
    hosts = [runtime.host for runtime in executor.runtimes] or [node.host for node in getattr(executor, "nodes", ())]
    return context.options.jobs or max(1, sum(map(default_slots, hosts)))
