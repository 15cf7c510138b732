"""Decides when a replay, which compiles only the failing file, stands in for a whole build.

A replay only guides the search, as a skipped compile may have been a probe, or the build may tolerate the error. The
driver confirms with whole builds all that an answer rests on.
"""

from contextlib import suppress

from orchestrator.bisection.model import Span
from orchestrator.bisection.probes import Prober
from orchestrator.bisection.search import Weights
from orchestrator.bisection.suspects import EXPLAINS, CompileError, read_by, weigh_commits
from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.git.source import GitSource
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity
from orchestrator.support.sizes import object_limit

_MAX_IN_VAIN = 2  # replays in a row that tell nothing


class ReplayPolicy:
    """Names the file that replays compile, and the commits that most likely changed its fate."""

    def __init__(self, prober: Prober, span: Span, git: GitSource | None) -> None:
        self._prober, self._span, self._git = prober, span, git
        self.source: str | None = None  # None while replays are off
        self.weights: Weights | None = None
        self.error: CompileError | None = None  # it stays when replays stop
        self.read: frozenset[str] = frozenset()  # the names of the files that its source reads, in a git history
        self._misleading: set[str] = set()
        self._in_vain = 0

    @property
    def explaining(self) -> set[str]:
        """The commits that add or remove the very text that the error is about."""
        return {commit for commit, weight in (self.weights or {}).items() if weight >= EXPLAINS}

    def begin(self, failure: Outcome) -> None:
        """Turn replays on, if they suit this failure. Even without them, its files are kept from the compiler cache."""
        self.source = self.weights = self.error = None
        self.read = frozenset()
        cause, context = failure.diagnosis, self._prober.context
        is_about_source = cause and cause.category in (Category.COMPILE_ERROR, Category.MISSING_HEADER)
        if not (failure.status == "fail" and failure.stage == "build" and is_about_source and failure.compiles):
            return
        self._prober.uncached = tuple(sorted({*self._prober.uncached, *failure.compiles.failed}))
        if not failure.compiles.failed:
            return
        error = self.error = CompileError(failure, context.results.folder)
        weights = self._weigh(error)
        if context.options.repeat == 1 and object_limit() and error.source not in self._misleading:
            self.source, self.weights, self._in_vain = error.source, weights, 0

    def count(self, *, has_told: bool) -> None:
        """Take note of a replay. Some builds cannot get to the file without the others."""
        self._in_vain = 0 if has_told else self._in_vain + 1
        if self._in_vain >= _MAX_IN_VAIN:
            self.source = None

    def distrust(self, hunted: Outcome | None) -> None:
        """A whole build has contradicted a replay. If it has the `hunted` failure in another file, go on with that."""
        self._misleading.add(self.source or "")
        self.source = self.weights = None
        if hunted:
            self.begin(hunted)

    def _weigh(self, error: CompileError) -> Weights | None:
        context = self._prober.context
        activity = Activity(cancellation=context.cancellation)
        with suppress(InfrastructureError):
            if self._git:
                snapshots = context.sources.snapshots(self._prober.job(self._span.bad).cell, activity)
                repository = self._git.fullest_repository(activity)
                self.read = frozenset(read_by(error.source, [each.archive for each in snapshots]))
                return weigh_commits(repository, self._span.parents, error, self.read, activity)
        return None
