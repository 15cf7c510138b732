"""Guesses a probe's verdict by running only the compiler call that failed, in the workspace where it failed."""

import hashlib
import os
import re
import shlex
import tarfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename

from orchestrator.bisection.failure import Target
from orchestrator.bisection.probes import Prober
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.execution.session import CellSession
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.model import variable_name
from orchestrator.runtimes.base import Workspace
from orchestrator.runtimes.install_errors import must_succeed
from orchestrator.store.log_search import step_title
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity, BoundedBuffer
from orchestrator.support.cache import scratch_folder
from orchestrator.support.hashing import digest

# MERGED Turns the source in a workspace into another version of it, by changing only the files that differ.
# Each file's name, and all that there is to know about it.
Listing = dict[str, tuple[object, ...]]

_BUILD_SCRIPT = re.compile(
    r"(?:^|/)(?:(?:GNU)?[Mm]akefile[^/]*|CMakeLists\.txt|CMakePresets\.json|setup\.(?:py|cfg)|pyproject\.toml|SCons\w+"
    r"|meson[^/]*|BUILD[^/]*|WORKSPACE[^/]*|\.bazelrc|configure[^/]*|[^/]+\.(?:mk|cmake|bzl|in|am|ac|sh|ninja))$"
)
_INCLUDE = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+)')
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".def")


def listing(archives: Sequence[Path]) -> Listing:
    """A later archive lies over an earlier one."""
    return {
        member.name: (member.mode, member.linkname, hashlib.sha256(content).hexdigest())
        for member, content in _files(archives)
    }


def builds_alike(one: Listing, other: Listing, commands: Sequence[str]) -> bool:
    """Whether no script that may decide how the compiler is called differs."""
    named = {word.removeprefix("./") for command in commands for word in re.findall(r"[\w./-]+\.py\b", command)}
    differing = (name for name in one.keys() | other.keys() if one.get(name) != other.get(name))
    return not any(name in named or _BUILD_SCRIPT.search(name) for name in differing)


def within_reach(archives: Sequence[Path], sources: Collection[str]) -> str:
    """A digest of the files that sources with these names probably read, going by the names in `#include` lines."""
    includes: dict[str, set[str]] = defaultdict(set)
    for member, content in _files(archives):
        includes[basename(member.name)].update(map(os.fsdecode, _INCLUDE.findall(content)))
    named = set[str]().union(*includes.values())
    # A header that no line names may come in through a macro or an option.
    reached, found = set[str](), {*sources, *(name for name in includes.keys() - named if name.endswith(_HEADERS))}
    while found:
        reached |= found
        found = {name for each in found for name in includes[each]} - reached
    return digest({name: facts for name, facts in listing(archives).items() if basename(name) in reached})


def lay_over(
    workspace: Workspace, present: Listing, wanted: Listing, archives: Sequence[Path], activity: Activity
) -> None:
    gone = sorted(present.keys() - wanted.keys())
    for start in range(0, len(gone), 200):
        must_succeed(
            partial(workspace.run, shlex.join(["rm", "-f", "--", *gone[start : start + 200]]), {}, 300), activity
        )
    if not (changed := {name for name in wanted if present.get(name) != wanted[name]}):
        return
    with scratch_folder() as scratch:
        with tarfile.open(scratch / "changes.tar", "w") as changes:
            for archive in archives:
                with tarfile.open(archive) as tar:
                    for member in (member for member in tar if member.name in changed):
                        changes.addfile(member, tar.extractfile(member) if member.isfile() else None)
        workspace.unpack(scratch / "changes.tar", activity)


def _files(archives: Sequence[Path]) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    """Git's own files are no part of a compile."""
    for archive in archives:
        with tarfile.open(archive) as tar:
            for member in tar:
                if not member.isdir() and ".git" not in member.name.split("/"):
                    content = tar.extractfile(member) if member.isfile() else None
                    yield member, content.read() if content else b""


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
        build: CellSession | None,
        rebuild: Callable[[], CellSession | None],
    ) -> None:
        self._target, self._job, self._failure, self._build, self._rebuild = target, job, failure, build, rebuild
        self._call: str | None = None
        self._is_broken = False
        self._own: Listing = {}
        self._present: Listing = {}

    def close(self) -> None:
        self._is_broken = True
        if self._build:
            self._build.close()

    def builds_like(self, context: RunContext, job: Job) -> bool:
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

    def outcome(self, context: RunContext, request: CellRequest) -> Outcome | None:
        """A `pass` or the failure that is hunted. None leaves the question to a full build."""
        tracker = CellLogger(context, request)
        try:
            return None if self._is_broken else self._outcome(context, request, tracker)
        except InfrastructureError:
            self.close()
            return None
        finally:
            tracker.log.close()

    def _outcome(self, context: RunContext, request: CellRequest, tracker: CellLogger) -> Outcome | None:
        job = request.job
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
            request.command_id,
        )
        if stored := context.result_index.get(key):
            outcome = replace(stored, id=job.cell.id, axes=dict(job.cell.axes), cached=True)
        elif self._start(context, request):
            self._switch([each.archive for each in snapshots], tracker)
            outcome = self._run(context, job, tracker, str(self._call))
            tracker.log.close()
            context.result_index.put(key, outcome if self._is_telling(outcome) else None)
        else:
            return None
        files = digest([each.digest for each in snapshots])
        return replace(outcome, commit=snapshots[0].commit, files=files) if self._is_telling(outcome) else None

    def _start(self, context: RunContext, request: CellRequest) -> bool:
        """Finds the recorded call that gives the very failure."""
        if self._call:
            return True
        self._build = self._build or self._rebuild()
        if build := self._build:
            self._present = listing(build.prepared.archives)
            tracker, said = (
                CellLogger(context, replace(request, job=self._job, log_prefix=f"{request.log_prefix}check-")),
                BoundedBuffer(),
            )
            variables = {"wrapper": build.workspace.paths.wrapper}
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

    def _switch(self, archives: list[Path], tracker: CellLogger) -> None:
        assert self._build
        wanted = listing(archives)
        lay_over(self._build.workspace, self._present, wanted, archives, tracker.activity)
        self._present = wanted

    def _run(self, context: RunContext, job: Job, tracker: CellLogger, call: str) -> Outcome:
        assert self._build
        workspace, began = self._build.workspace, time.monotonic()
        tracker.enter("build")
        start = tracker.log.section(step_title("build", "only the compiler call that failed"))
        variables = {"wrapper": workspace.paths.wrapper, "call": call}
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
            diagnosis=None if ending.ok else tracker.log.read(start).cause,
        )

    def _is_telling(self, outcome: Outcome) -> bool:
        return not (outcome.diagnosis and outcome.diagnosis.infrastructure) and self._target.judge(outcome) != "skip"


# MERGED When a replay may stand in for a full build. It only ever suggests: the driver confirms what an
# MERGED answer rests on.
class Shortcut:
    """A replay is trusted once it has passed at a good value."""

    def __init__(self, prober: Prober, target: Target, good_end: str) -> None:
        self._prober, self._target = prober, target
        self._good = good_end
        self._replay: Replay | None = None
        self._passes_at: dict[str, Outcome | None] = {}

    @property
    def is_trusted(self) -> bool:
        return any(outcome and outcome.status == "pass" for outcome in self._passes_at.values())

    def close(self) -> None:
        if self._replay:
            self._replay.close()

    def saw_good(self, value: str) -> None:
        self._good = value

    def saw_bad(self, value: str, outcome: Outcome, build: CellSession | None) -> None:
        """The newest failure is nearest to the change, so its build scripts are the likeliest to hold there."""
        self.close()
        self._passes_at = {}
        self._replay = Replay(
            self._target,
            self._prober.job(value),
            outcome,
            build,
            lambda: self._prober.run_again(value, keep=True).session,
        )

    def guess(self, value: str) -> Outcome | None:
        replay, prober = self._replay, self._prober
        if not replay or not replay.builds_like(prober.context, prober.job(value)):
            return None
        if not self.is_trusted and self._good not in self._passes_at:
            self._passes_at[self._good] = replay.outcome(prober.context, prober.request(self._good))
        if not self.is_trusted:
            return None
        return self._passes_at.get(value) or replay.outcome(prober.context, prober.request(value))
