"""The Python API: what `run`, `bisect` and `report` do, with no screen. See docs/python.md."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

from orchestrator.bisection import run as session
from orchestrator.bisection.driver import BisectListener
from orchestrator.errors import InputError
from orchestrator.execution.axis_usage import check_axes_are_used
from orchestrator.execution.context import Listener, RunContext, RunOptions
from orchestrator.execution.runner import open_context, run_matrix
from orchestrator.matrix.load import load_matrix
from orchestrator.matrix.model import Matrix
from orchestrator.reports.formats import render
from orchestrator.scheduling.connect import Target, connect, connected
from orchestrator.store.bisects import Bisect
from orchestrator.store.lookup import find_stored
from orchestrator.store.records import Outcome, Run
from orchestrator.store.results import Results

__all__ = ["bisect", "load", "report", "run"]

File = str | PathLike[str]

_log = logging.getLogger("cudamatrix")

# The results folder of each run and bisect that this program has made, by its id.
_folders: dict[str, Path] = {}


def load(file: File, only: Sequence[str] = ()) -> Matrix:
    """Read a matrix file. `only` holds `AXIS=VALUE` texts, as `--only` takes them."""
    return load_matrix(Path(file), _many(only))


def run(
    matrix: Matrix | File,
    *,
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
    where = Target(runtime, Path(hosts) if hosts else None, ray, refresh)
    context = _context(matrix, results, RunOptions(jobs, repeat, fresh or refresh, force, require_gpu), _Relay(on_cell))
    planned = context.planner.jobs()
    check_axes_are_used(context, _log.warning)
    with connected(context, where, _log.warning) as executor:
        finished = run_matrix(context, executor, planned)
    if not finished.finished:
        raise KeyboardInterrupt
    _folders[finished.id] = context.results.folder.absolute()
    return finished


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
    where = Target(runtime, Path(hosts) if hosts else None, ray, refresh)
    context = _context(matrix, results, RunOptions(jobs, repeat, fresh or refresh, force, require_gpu), _Relay())
    request = session.Request(axis, good, bad, match, every_version, _many(skip), where.flags)
    request.check(context.matrix)
    check_axes_are_used(context, _log.warning, [(axis, bad), (axis, good)])
    with connected(context, where, _log.warning) as executor:
        refreshing = None if refresh else partial(connect, replace(where, refresh=True), jobs, _log.warning)
        record = session.bisect(context, executor, request, BisectListener(), refreshing)
    if not (record.verdict or record.error):
        raise KeyboardInterrupt
    _folders[record.id] = context.results.folder.absolute()
    return record


def report(stored: Run | Bisect | File | None = None, format: str = "md", *, results: File | None = None) -> str:
    """A run or a bisect as text. A name means what it does to `cudamatrix report`, and None is the newest run."""
    if isinstance(stored, Run | Bisect):
        return render(stored, Path(results or _folders.get(stored.id, "results")), format)
    found, store = find_stored(Path(results or "results"), None if stored is None else str(stored))
    return render(found, store.folder, format)


@dataclass
class _Relay(Listener):
    on_cell: Callable[[Outcome], object] = lambda _: None

    def finished(self, outcome: Outcome) -> None:
        self.on_cell(outcome)

    def notice(self, text: str) -> None:
        _log.warning(text)


def _many(texts: Sequence[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _context(matrix: Matrix | File, results: File, options: RunOptions, observer: Listener) -> RunContext:
    if options.repeat < 1 or (options.jobs is not None and options.jobs < 1):
        raise InputError("`jobs` and `repeat` must be at least 1.")
    loaded = matrix if isinstance(matrix, Matrix) else load(matrix)
    return replace(open_context(loaded, Results(Path(results)), options), listener=observer)
