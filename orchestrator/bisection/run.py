"""A bisect from its request to its record."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from orchestrator.bisection.driver import BisectListener, Driver
from orchestrator.bisection.failure import check_match
from orchestrator.bisection.model import Span
from orchestrator.bisection.values import fixed_axes, span_of
from orchestrator.errors import InfrastructureError, InputError, Interrupted
from orchestrator.execution.request import RunContext
from orchestrator.matrix.model import Matrix, make_cell
from orchestrator.reports.bisect import markdown
from orchestrator.reports.commands import bisect_words
from orchestrator.reports.privacy import public_bisect
from orchestrator.scheduling.executor import Executor
from orchestrator.store.bisects import Bisect, BisectStore
from orchestrator.support.activity import Activity, thread_pool
from orchestrator.support.cache import locked
from orchestrator.support.files import portable, write_bytes
from orchestrator.support.hashing import digest


@dataclass(frozen=True)
class Request:
    """`flags` say where it runs, for the command that repeats it."""

    axis: str
    good: str
    bad: str
    match: str | None = None
    every_version: bool = False
    skip: tuple[str, ...] = ()
    flags: Mapping[str, object] = field(default_factory=dict)

    def check(self, matrix: Matrix) -> None:
        """What can be refused before an engine is looked for."""
        check_match(self.match)
        fixed_axes(matrix, self.axis, (self.good, self.bad))


def bisect(
    context: RunContext,
    executor: Executor,
    request: Request,
    watcher: BisectListener,
    refreshing: Callable[[], Executor] | None = None,
) -> Bisect:
    """A bisect that was interrupted, or stopped by the host's trouble, comes back with no verdict.

    `refreshing` opens an executor that installs each environment anew, should the search need one.
    """
    axis, options = request.axis, context.options
    axes = dict(fixed_axes(context.matrix, axis, (request.good, request.bad)))
    activity = Activity(progress=watcher.preparing, cancellation=context.cancellation)
    span = span_of(context, axis, request.good, request.bad, activity, every_version=request.every_version)
    for value in (span.good, span.bad, *(() if axis == "commit" else span.parents)):
        job = context.planner.job(make_cell(axes | {axis: value}))
        if job.skip and value in (span.good, span.bad) and not options.force:
            raise InputError(f"{job.cell.label} cannot be an end: {job.skip}")

    skipped = tuple(_inside(context, span, axis, value, activity) for value in request.skip)

    store, ends = BisectStore(context.results), ("--good", span.good, "--bad", span.bad)
    same = digest(context.matrix.name, axes, axis, span.good, span.bad, request.match, options.repeat, options.fresh)
    with locked(f"{store.folder.resolve()} {same}", activity, "the same bisect in another process"):
        record = replace(
            store.begin(same, context.matrix.name, axis, span.good, span.bad),
            kind="fix" if span.base == span.bad else "break",
            axes=axes,
            match=request.match,
            skipped=skipped,
            command=(*_words(context, request), *(f"--skip={each}" for each in skipped), *ends),
        )
        record = _until_it_ends(Driver(context, executor, span, record, store, watcher, refreshing), context, store)
        if record.verdict:
            write_bytes(store.report_file(record), markdown(public_bisect(record)).encode())
        return record


def _words(context: RunContext, request: Request) -> tuple[str, ...]:
    options = context.options
    flags = {"--match": request.match, "--repeat": options.repeat > 1 and options.repeat}
    flags |= {"--every-version": request.every_version, "--force": options.force}
    return bisect_words(portable(context.matrix.file), request.axis, context.matrix.only, {**flags, **request.flags})


def _inside(context: RunContext, span: Span, axis: str, text: str, activity: Activity) -> str:
    value = text
    with suppress(InfrastructureError):
        value = context.sources.git.resolve(text, activity) if context.sources.git and axis == "commit" else text
    if value not in span.parents or value in (span.good, span.bad):
        raise InputError(f"--skip: {text!r} is not between the two ends. Check it, or leave it out.")
    return value


def _until_it_ends(driver: Driver, context: RunContext, store: BisectStore) -> Bisect:
    """In a thread, so that Ctrl-C reaches the work as a cancellation and cannot cut its clean-up short."""
    with suppress(KeyboardInterrupt, Interrupted), thread_pool(1, context.cancellation) as pool:
        try:
            return pool.submit(driver.run).result()
        except InfrastructureError as fault:
            store.save(stopped := replace(driver.record, error=f"{fault} {fault.hint}".strip()))
            return stopped
    return driver.record
