"""A bisect from its request to its record."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from orchestrator.bisection.driver import BisectListener, Driver
from orchestrator.bisection.failure import check_match
from orchestrator.bisection.journal import Journal
from orchestrator.bisection.model import Span
from orchestrator.bisection.values import fixed_axes, span_of
from orchestrator.errors import InfrastructureError, InputError, Interrupted
from orchestrator.execution.request import RunContext
from orchestrator.matrix.model import Matrix, make_cell
from orchestrator.reports.bisect import public_markdown
from orchestrator.reports.commands import bisect_words
from orchestrator.scheduling.executor import Executor
from orchestrator.store.bisects import Bisect, BisectStore
from orchestrator.support.activity import Activity, thread_pool
from orchestrator.support.cache import locked
from orchestrator.support.files import portable, write_bytes
from orchestrator.support.hashing import digest


@dataclass(frozen=True)
class Request:
    """What the user asks of a bisect."""

    axis: str
    good: str
    bad: str
    match: str | None = None
    every_version: bool = False
    skip: tuple[str, ...] = ()
    flags: Mapping[str, object] = field(default_factory=dict)  # where it runs, for the command that repeats it

    def check(self, matrix: Matrix) -> None:
        """Refuse what can be refused before an engine is looked for."""
        check_match(self.match)
        fixed_axes(matrix, self.axis, (self.good, self.bad))


def bisect(
    context: RunContext,
    executor: Executor,
    request: Request,
    listener: BisectListener,
    refreshing: Callable[[], Executor] | None,  # opens an executor that installs each environment anew
) -> Bisect:
    """Run a bisect, and store it. One that is interrupted, or stopped by the host's trouble, has no verdict."""
    axis, options = request.axis, context.options
    axes = dict(fixed_axes(context.matrix, axis, (request.good, request.bad)))
    activity = Activity(progress=listener.preparing, cancellation=context.cancellation)
    span = span_of(context, axis, request.good, request.bad, activity, every_version=request.every_version)
    for value in (span.good, span.bad, *(() if axis == "commit" else span.parents)):
        job = context.planner.job(make_cell(axes | {axis: value}))
        if job.skip and value in (span.good, span.bad) and not options.force:
            raise InputError(f"{job.cell.label} cannot be an end: {job.skip}")
    skipped = tuple(_resolve_skip(context, span, axis, value, activity) for value in request.skip)

    store = BisectStore(context.results)
    key = digest(context.matrix.name, axes, axis, span.good, span.bad, request.match, options.repeat, options.fresh)
    with locked(f"{store.folder.resolve()} {key}", activity, "the same bisect in another process"):
        record = replace(
            store.begin(key, context.matrix.name, axis, span.good, span.bad),
            kind="fix" if span.base == span.bad else "break",
            axes=axes,
            match=request.match,
            skipped=skipped,
            command=_command(context, request, span, skipped),
        )
        journal = Journal(record, store)
        driver = Driver(context, executor, span, journal, listener, refreshing)
        # In a thread, Ctrl-C reaches it as a cancellation and cannot cut its clean-up short.
        with suppress(KeyboardInterrupt, Interrupted), thread_pool(1, context.cancellation) as pool:
            pool.submit(driver.run).result()
        if journal.record.verdict:
            write_bytes(store.report_file(record), public_markdown(journal.record, context.results.folder).encode())
        return journal.record


def _command(context: RunContext, request: Request, span: Span, skipped: tuple[str, ...]) -> tuple[str, ...]:
    """The words of the command that repeats the bisect."""
    options = context.options
    flags = {"--match": request.match, "--repeat": options.repeat > 1 and options.repeat}
    flags |= {"--every-version": request.every_version, "--force": options.force}
    words = bisect_words(portable(context.matrix.file), request.axis, context.matrix.only, {**flags, **request.flags})
    return (*words, *(f"--skip={each}" for each in skipped), "--good", span.good, "--bad", span.bad)


def _resolve_skip(context: RunContext, span: Span, axis: str, text: str, activity: Activity) -> str:
    value = text
    with suppress(InfrastructureError):
        value = context.sources.git.resolve(text, activity) if context.sources.git and axis == "commit" else text
    if value not in span.parents or value in (span.good, span.bad):
        raise InputError(f"--skip: {text!r} is not between the two ends. Check it, or leave it out.")
    return value
