"""Guesses a probe's verdict by running only the compiler call that failed, in the workspace where it failed."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.bisection.target import Target
from orchestrator.compilers.overlay import Listing, builds_alike, lay_over, listing, within_reach
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.compiling import FailedBuild
from orchestrator.execution.context import Context
from orchestrator.execution.plan import Job
from orchestrator.execution.tracker import Tracker
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.model import variable_name
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity
from orchestrator.support.answers import Answer
from orchestrator.support.hashing import digest

# A build also makes calls that are meant to fail, as it looks for features. Those come before the one that ended it.
_MOST_CALLS = 4
_SOURCE_VARIABLES = tuple(map(variable_name, SOURCE_AXES))
_LIST_CALLS = 'ls -t "$wrapper/failed"'
_REPLAY = 'CUDAMATRIX_REPLAY=1 exec /bin/sh "$wrapper/failed/$call"'


def suits(example: Outcome) -> bool:
    cause = example.diagnosis
    is_about_source = cause and cause.category in (Category.COMPILE_ERROR, Category.MISSING_HEADER)
    return bool(example.status == "fail" and example.stage == "build" and is_about_source)


class Replay:
    """One failed build. `rebuild` fails it again, and is called only if it is needed and `build` was not kept."""

    def __init__(
        self,
        target: Target,
        job: Job,
        failure: Outcome,
        build: FailedBuild | None,
        rebuild: Callable[[], FailedBuild | None],
    ) -> None:
        self._target, self._job, self._failure, self._build, self._rebuild = target, job, failure, build, rebuild
        self._call: str | None = None
        self._is_broken = False
        self._own: Listing = {}
        self._present: Listing = {}

    def close(self) -> None:
        self._is_broken = True
        if self._build:
            self._build.stack.close()

    def builds_like(self, context: Context, job: Job) -> bool:
        """Whether the call that was recorded is probably the one that this version's own build would make."""
        activity = Activity(cancellation=context.cancellation)
        try:
            own, other = (
                [each.archive for each in context.sources.snapshots(j.cell, activity)] for j in (self._job, job)
            )
        except InfrastructureError:
            return False
        self._own = self._own or listing(own)
        return job.recipe == self._job.recipe and builds_alike(self._own, listing(other), context.matrix.commands)

    def outcome(self, context: Context, job: Job) -> Outcome | None:
        """A `pass` or the failure that is hunted. None leaves the question to a full build."""
        tracker = Tracker(context, job.cell)
        try:
            return None if self._is_broken else self._outcome(context, job, tracker)
        except InfrastructureError:
            self.close()
            return None
        finally:
            tracker.log.close()

    def _outcome(self, context: Context, job: Job, tracker: Tracker) -> Outcome | None:
        snapshots = context.sources.snapshots(job.cell, tracker.activity)
        failure = self._failure
        key = digest(
            "replay",
            failure.axes,
            failure.environment,
            failure.files,
            context.matrix.commands,
            {name: value for name, value in job.variables.items() if name not in _SOURCE_VARIABLES},
            within_reach([each.archive for each in snapshots], failure.compiles.failed if failure.compiles else ()),
            context.options.scope,
        )
        if stored := context.results.recall(key):
            outcome = replace(stored, id=job.cell.id, axes=dict(job.cell.axes), cached=True)
        elif self._start(context):
            self._switch([each.archive for each in snapshots], tracker)
            outcome = self._run(context, job, tracker, str(self._call))
            tracker.log.close()
            context.results.remember(key, outcome if self._is_telling(outcome) else None)
        else:
            return None
        files = digest([each.digest for each in snapshots])
        return replace(outcome, commit=snapshots[0].commit, files=files) if self._is_telling(outcome) else None

    def _start(self, context: Context) -> bool:
        """Finds the recorded call that gives the very failure."""
        if self._call:
            return True
        self._build = self._build or self._rebuild()
        if build := self._build:
            self._present = listing(build.archives)
            tracker, said = (
                Tracker(replace(context, log_prefix=f"{context.log_prefix}check-"), self._job.cell),
                Answer(),
            )
            variables = {"wrapper": build.workspace.places.wrapper}
            build.workspace.run(_LIST_CALLS, variables, 300, replace(tracker.activity, write=said.extend))
            calls = said.decode(errors="replace").split()[:_MOST_CALLS]
            try:
                for call in calls:
                    if call.isdigit() and self._target.judge(self._run(context, self._job, tracker, call)) == "bad":
                        self._call = call
                        return True
            finally:
                tracker.log.close()
        self.close()
        return False

    def _switch(self, archives: list[Path], tracker: Tracker) -> None:
        assert self._build
        wanted = listing(archives)
        lay_over(self._build.workspace, self._present, wanted, archives, tracker.activity)
        self._present = wanted

    def _run(self, context: Context, job: Job, tracker: Tracker, call: str) -> Outcome:
        assert self._build
        workspace, began = self._build.workspace, time.monotonic()
        tracker.enter("build")
        start = tracker.log.section("build (only the compiler call that failed)")
        variables = {"wrapper": workspace.places.wrapper, "call": call}
        ending = workspace.run(_REPLAY, variables, context.matrix.timeout, tracker.activity)
        if ending.timed_out:
            raise InfrastructureError("The replay ran out of time.")
        return Outcome(
            job.cell.id,
            dict(job.cell.axes),
            "pass" if ending.ok else "fail",
            None if ending.ok else "build",
            seconds=round(time.monotonic() - began, 2),
            runtime=self._failure.runtime,
            host=self._failure.host,
            log=tracker.log_name,
            diagnosis=None if ending.ok else tracker.log.diagnose(start),
        )

    def _is_telling(self, outcome: Outcome) -> bool:
        return not (outcome.diagnosis and outcome.diagnosis.infrastructure) and self._target.judge(outcome) != "skip"
