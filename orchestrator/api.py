"""The Python API (docs/python.md). The commands `run` and `bisect` call `run_matrix` and `bisect_matrix`."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from orchestrator.bisection import run as bisection
from orchestrator.bisection.driver import BisectListener
from orchestrator.errors import InputError
from orchestrator.execution.axis_usage import check_axes_are_used
from orchestrator.execution.overview import make_overview
from orchestrator.execution.pins import pin_values
from orchestrator.execution.plan import select_single_job
from orchestrator.execution.request import Listener, RunOptions, open_context
from orchestrator.execution.shards import choose_shard
from orchestrator.exploration import driver as exploration
from orchestrator.fixing.record import Fix
from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import Matrix
from orchestrator.reports.formats import render
from orchestrator.reproduction import run as reproduction
from orchestrator.reproduction.case import open_case
from orchestrator.reproduction.issue import Issue, fetch_issue, is_address
from orchestrator.reproduction.verdict import Reproduction
from orchestrator.scheduling.connect import Target, connect, open_executor
from orchestrator.scheduling.run import run_jobs
from orchestrator.scheduling.smoke import find_waiting, finish
from orchestrator.store.bisects import Bisect
from orchestrator.store.lookup import find_stored
from orchestrator.store.merge import merge_shards
from orchestrator.store.records import Outcome, Run, Shard
from orchestrator.store.results import Results
from orchestrator.support.text import printable

__all__ = ["bisect", "explore", "fix", "load", "merge", "plan", "report", "reproduce", "run", "smoke"]

File = str | PathLike[str]

# The results folder of each run and bisect that this program has made, by its id.
_folders: dict[str, Path] = {}


def load(file: File, only: Sequence[str] = ()) -> Matrix:
    """Read a matrix file. `only` holds `AXIS=VALUE` texts, as `--only` takes them."""
    return load_matrix(Path(file), _as_tuple(only))


def plan(matrix: Matrix | File, *, shard: str | None = None, shards: int | None = None) -> dict[str, Any]:
    """The document that `plan --json` prints."""
    return make_overview(_loaded(matrix), Path("results"), shard, shards).document()


def run(
    matrix: Matrix | File,
    *,
    shard: str | None = None,
    results: File = "results",
    runtime: str = "auto",
    hosts: File | None = None,
    ray: str | None = None,
    jobs: int | None = None,
    repeat: int = 1,
    fresh: bool = False,
    refresh: bool = False,
    force: bool = False,
    require_gpu: bool = False,
    on_cell: Callable[[Outcome], object] = lambda _: None,
) -> Run:
    """Run the cells, and store the run. `on_cell` is handed each outcome as it arrives, from any thread."""
    target = Target(runtime, Path(hosts) if hosts else None, ray)
    options = RunOptions(jobs, repeat, fresh, refresh, force, require_gpu)
    matrix = _loaded(matrix)
    part = None if shard is None else choose_shard(matrix, str(shard))
    record = run_matrix(matrix, Path(results), target, options, _LoggingListener(on_cell), part)
    if not record.finished:
        raise KeyboardInterrupt
    _folders[record.id] = Path(results).absolute()
    return record


def explore(
    matrix: Matrix | File,
    *,
    budget: int | None = None,
    thorough: bool = False,
    results: File = "results",
    runtime: str = "auto",
    hosts: File | None = None,
    ray: str | None = None,
    jobs: int | None = None,
    repeat: int = 1,
    fresh: bool = False,
    refresh: bool = False,
    force: bool = False,
    require_gpu: bool = False,
    on_cell: Callable[[Outcome], object] = lambda _: None,
) -> Run:
    """Find where the matrix works by running few cells, and store the run. Its `exploration` has the ranges."""
    target, limits = Target(runtime, Path(hosts) if hosts else None, ray), exploration.Limits(budget, thorough)
    options = RunOptions(jobs, repeat, fresh, refresh, force, require_gpu)
    record = explore_matrix(_loaded(matrix), Path(results), target, options, limits, _LoggingListener(on_cell))
    if not record.finished:
        raise KeyboardInterrupt
    _folders[record.id] = Path(results).absolute()
    return record


def merge(folders: Iterable[File] | File, *, results: File = "results") -> Run:
    """Join the shards in these results folders, and store the whole run."""
    given = [folders] if isinstance(folders, str | PathLike) else folders
    record = merge_shards(list(map(Path, given)), Results(Path(results)))
    _folders[record.id] = Path(results).absolute()
    return record


def smoke(
    matrix: Matrix | File,
    *,
    results: File = "results",
    only: Sequence[str] = (),
    runtime: str = "auto",
    hosts: File | None = None,
    image: str | None = None,
    jobs: int | None = None,
    repeat: int = 1,
    force: bool = False,
    require_gpu: bool = False,
    on_cell: Callable[[Outcome], object] = lambda _: None,
) -> Run:
    """Finish the `built` cells of the matrix's newest run on this host's GPU, and store a new run."""
    file, chosen = (matrix.file, matrix.only) if isinstance(matrix, Matrix) else (Path(matrix), ())
    waiting = find_waiting(file, chosen + _as_tuple(only), Results(Path(results)))
    target = Target(runtime, Path(hosts) if hosts else None)
    options = RunOptions(jobs, repeat, force=force, require_gpu=require_gpu)
    record = finish(waiting, target, options, _LoggingListener(on_cell), image)
    if not record.finished:
        raise KeyboardInterrupt
    _folders[record.id] = Path(results).absolute()
    return record


def bisect(
    matrix: Matrix | File,
    good: str,
    bad: str,
    *,
    axis: str = "commit",
    match: str | None = None,
    skip: Sequence[str] = (),
    every_version: bool = False,
    results: File = "results",
    runtime: str = "auto",
    hosts: File | None = None,
    ray: str | None = None,
    jobs: int | None = None,
    repeat: int = 1,
    fresh: bool = False,
    refresh: bool = False,
    force: bool = False,
    require_gpu: bool = False,
) -> Bisect:
    """Find the change in the matrix's one cell, and store the bisect."""
    target = Target(runtime, Path(hosts) if hosts else None, ray)
    options = RunOptions(jobs, repeat, fresh, refresh, force, require_gpu)
    request = bisection.Request(axis, good, bad, match, every_version, _as_tuple(skip), target.flags)
    record = bisect_matrix(_loaded(matrix), request, Path(results), target, options, _LoggingListener())
    if not (record.verdict or record.error):
        raise KeyboardInterrupt
    _folders[record.id] = Path(results).absolute()
    return record


def fix(
    matrix: Matrix | File,
    *,
    budget: int = 4,
    results: File = "results",
    runtime: str = "auto",
    hosts: File | None = None,
    ray: str | None = None,
    repeat: int = 1,
    fresh: bool = False,
    refresh: bool = False,
    force: bool = False,
    require_gpu: bool = False,
) -> Fix:
    """Look for a patch that mends the matrix's one cell, and store what was found."""
    target = Target(runtime, Path(hosts) if hosts else None, ray)
    options = RunOptions(None, repeat, fresh, refresh, force, require_gpu)
    return fix_cell(_loaded(matrix), Path(results), target, options, budget, _LoggingListener())


def reproduce(
    report: str,
    folder: File | None = None,
    *,
    confirm: Callable[[str], bool],
    budget: int = 8,
    output: File | None = None,
    results: File = "results",
    runtime: str = "auto",
    hosts: File | None = None,
    jobs: int | None = None,
    fresh: bool = False,
    refresh: bool = False,
) -> Reproduction:
    """Reproduce a bug report, from its text or its address on GitHub. `confirm` must allow what would run."""
    target, options = Target(runtime, Path(hosts) if hosts else None), RunOptions(jobs, fresh=fresh, refresh=refresh)
    places = (Path(folder) if folder else None, Path(output) if output else None)
    issue = fetch_issue(report.strip()) if is_address(report.strip()) else Issue(report)
    answer = reproduce_issue(issue, *places, Path(results), target, options, budget, _Caller(confirm))
    _folders[answer.run.id] = Path(results).absolute()
    if answer.bisect:
        _folders[answer.bisect.id] = Path(results).absolute()
    return answer


def report(stored: Run | Bisect | File | None = None, format: str = "md", *, results: File | None = None) -> str:
    """A run or a bisect as text. A name means what it does to `cudamatrix report`, and None is the newest run."""
    if isinstance(stored, Run | Bisect):
        return render(stored, Path(results or _folders.get(stored.id, "results")), format)
    found, store = find_stored(Path(results or "results"), None if stored is None else str(stored))
    return render(found, store.folder, format)


def run_matrix(
    matrix: Matrix, results: Path, target: Target, options: RunOptions, listener: Listener, shard: Shard | None = None
) -> Run:
    """The work of `run`. After Ctrl-C it returns the unfinished run."""
    context = open_context(pin_values(matrix), Results(results), options, listener)
    jobs = context.planner.jobs()
    if shard:
        jobs = [jobs[position] for position in shard.positions]
    check_axes_are_used(context, listener.notice)
    with open_executor(context, target) as executor:
        return run_jobs(context, executor, jobs, shard)


def explore_matrix(
    matrix: Matrix, results: Path, target: Target, options: RunOptions, limits: exploration.Limits, listener: Listener
) -> Run:
    """The work of `explore`. After Ctrl-C it returns the unfinished run."""
    context = open_context(pin_values(matrix), Results(results), options, listener)
    jobs = context.planner.jobs()
    check_axes_are_used(context, listener.notice)
    with open_executor(context, target) as executor:
        return exploration.explore(context, executor, jobs, limits)


def bisect_matrix(
    matrix: Matrix,
    request: bisection.Request,
    results: Path,
    target: Target,
    options: RunOptions,
    listener: BisectListener,
) -> Bisect:
    """The work of `bisect`. After Ctrl-C it returns a bisect with no verdict."""
    request.check(matrix)
    matrix = pin_values(matrix, [(request.axis, request.good), (request.axis, request.bad)])
    context = open_context(matrix, Results(results), options, listener)
    check_axes_are_used(context, listener.notice, [(request.axis, request.bad), (request.axis, request.good)])
    anew = replace(context.options, refresh=True)
    refreshing = None if options.refresh else partial(connect, target, anew, listener.notice)
    with open_executor(context, target) as executor:
        return bisection.bisect(context, executor, request, listener, refreshing)


def fix_cell(
    matrix: Matrix, results: Path, target: Target, options: RunOptions, budget: int, listener: Listener
) -> Fix:
    """The work of `fix`."""
    from orchestrator.fixing import run as fixing  # late, as no other command needs the rewriting code

    if budget < 0:
        raise InputError("`budget` must be at least 0.")
    listed = load_matrix(matrix.file).cells if matrix.only else ()
    matrix = replace(matrix, pins=pin_values(replace(matrix, cells=(*matrix.cells, *listed))).pins)
    job = select_single_job(matrix, force=options.force, what="A fix", verb="tries")
    context = open_context(matrix, Results(results), options, listener)
    check_axes_are_used(context, listener.notice)
    with open_executor(context, target) as executor:
        return fixing.fix(context, executor, job, listed, budget)


def reproduce_issue(
    issue: Issue,
    folder: Path | None,
    output: Path | None,
    results: Path,
    target: Target,
    options: RunOptions,
    budget: int,
    user: reproduction.User,
) -> Reproduction:
    """The work of `reproduce`."""
    if budget < 1:
        raise InputError("`budget` must be at least 1.")
    case = open_case(issue, folder, output, target, user.confirm)
    options = replace(options, force=bool(case.draft.impossible))

    def bisect(matrix: Matrix, request: bisection.Request) -> Bisect:
        with user.bisecting(request.axis) as listener:
            return bisect_matrix(matrix, replace(request, flags=target.flags), results, target, options, listener)

    with user.running(budget) as listener:
        context = open_context(pin_values(load(case.file.path)), Results(results), options, listener)
        with open_executor(context, target) as executor:
            run, trials = reproduction.run_trials(case, context, executor, budget)
    return reproduction.answer(case, context, run, trials, bisect)


@dataclass
class _LoggingListener(BisectListener):
    """Sends warnings to the logger `cudamatrix`, and outcomes to `on_cell`."""

    on_cell: Callable[[Outcome], object] = lambda _: None

    def finished(self, outcome: Outcome) -> None:
        self.on_cell(outcome)

    def notice(self, text: str) -> None:
        logging.getLogger("cudamatrix").warning(text)


@dataclass
class _Caller:
    """A program, as the user of `reproduce`."""

    allows: Callable[[str], bool]

    def confirm(self, lines: Sequence[str], question: str) -> None:
        if not self.allows("\n".join(map(printable, [*lines, question]))):
            raise InputError("Nothing was run.")

    def running(self, budget: int) -> AbstractContextManager[Listener]:
        return nullcontext(_LoggingListener())

    def bisecting(self, axis: str) -> AbstractContextManager[BisectListener]:
        return nullcontext(_LoggingListener())


def _loaded(matrix: Matrix | File) -> Matrix:
    return matrix if isinstance(matrix, Matrix) else load(matrix)


def _as_tuple(texts: Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
