"""Guesses a probe's verdict by running only the compiler call that failed, in the workspace where it failed.

A replay only guides the search. The driver confirms with full builds all that an answer rests on.
"""

import hashlib
import io
import os
import re
import shlex
import tarfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import basename

from orchestrator.bisection.failure import TargetFailure
from orchestrator.bisection.model import ProbeVerdict, Span
from orchestrator.bisection.probes import Prober
from orchestrator.errors import Category, InfrastructureError
from orchestrator.execution.logger import CellLogger
from orchestrator.execution.plan import Job
from orchestrator.execution.request import CellRequest
from orchestrator.execution.session import CellSession
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.model import variable_name
from orchestrator.runtimes.base import Workspace
from orchestrator.runtimes.installers import must_succeed
from orchestrator.sources.archive import read_members
from orchestrator.store.log_search import step_title
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder
from orchestrator.support.hashing import digest
from orchestrator.support.sizes import object_limit

# A build also makes calls that are meant to fail, as it looks for features. Those come before the one that ended it.
_MAX_CALLS = 4
_LIST_CALLS = 'ls -t "$wrapper/failed"'
# A record only adds its call's variables. So it runs without the steps' own and their secrets, which a build may unset.
_REPLAY = 'CUDAMATRIX_REPLAY=1 exec /bin/sh "$wrapper/failed/$call"'
_SOURCE_VARIABLES = tuple(map(variable_name, SOURCE_AXES))
_BUILD_SCRIPT = re.compile(
    r"(?:^|/)(?:(?:GNU)?[Mm]akefile[^/]*|CMakeLists\.txt|CMakePresets\.json|setup\.(?:py|cfg)|pyproject\.toml|SCons\w+"
    r"|meson[^/]*|BUILD[^/]*|WORKSPACE[^/]*|\.bazelrc|configure[^/]*|[^/]+\.(?:mk|cmake|bzl|in|am|ac|sh|ninja))$"
)
_INCLUDE = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+)')
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".def")

_Listing = dict[str, tuple[int, str, str]]  # each file's mode, link and hash, by its name


class ReplayPolicy:
    """Decides when a replay stands in for a full build: for an error in the source, once it passes at a good value."""

    def __init__(self, prober: Prober, span: Span, axis: str) -> None:
        self._prober, self._span, self._axis = prober, span, axis
        self._target: TargetFailure | None = None  # None while replays are off
        self._replay: _Replay | None = None
        self._good = span.good  # the good value that was seen last

    @property
    def is_on(self) -> bool:
        return self._target is not None

    @property
    def is_trusted(self) -> bool:
        return bool(self._replay and self._replay.is_trusted)

    def begin(self, target: TargetFailure) -> None:
        """Turn replays on, if they suit this failure. Even without them, its files are kept from the compiler cache."""
        failure, prober = target.example, self._prober
        cause = failure.diagnosis
        is_about_source = cause and cause.category in (Category.COMPILE_ERROR, Category.MISSING_HEADER)
        if not (failure.status == "fail" and failure.stage == "build" and is_about_source and failure.compiles):
            return
        prober.uncached = failure.compiles.failed
        is_worth_it = len(self._span.parents) > 3 and prober.context.options.repeat == 1
        is_possible = self._axis in SOURCE_AXES and prober.executor.keeps_builds
        if is_worth_it and is_possible and object_limit():  # with the cache off, every probe is a whole build
            self._target, self._good = target, self._span.good

    def learn(self, value: str, verdict: ProbeVerdict | None, outcome: Outcome, session: CellSession | None) -> None:
        """Take note of a full build, and keep or close its session."""
        if self._target and verdict == "bad":
            # The newest failure is nearest to the change, so its build scripts are the likeliest to hold there.
            if self._replay:
                self._replay.close()
            self._replay = _Replay(self._prober, self._target, value, outcome, session)
            return
        if verdict == "good":
            self._good = value
        if session:
            session.close()

    def guess(self, value: str) -> Outcome | None:
        """A `pass` or the failure that is hunted. None leaves the question to a full build."""
        return self._replay.guess(value, self._good) if self._replay else None

    def close(self) -> None:
        """Turn replays off, until the next `begin`."""
        if self._replay:
            self._replay.close()
        self._target = self._replay = None


class _Replay:
    """The failed build of one value, whose failing call is run on the files of others."""

    def __init__(
        self, prober: Prober, target: TargetFailure, value: str, failure: Outcome, session: CellSession | None
    ) -> None:
        self._prober, self._target, self._value, self._failure = prober, target, value, failure
        self._context, self._job = prober.context, prober.job(value)
        self._session = session  # if None, the value is built again when a call must run
        self._call = ""  # the recorded call that gives the failure, once it is found
        self._is_closed = False
        self._own_files: _Listing = {}
        self._present_files: _Listing = {}  # those in the workspace
        self._at_good_values: dict[str, Outcome | None] = {}

    @property
    def is_trusted(self) -> bool:
        return any(outcome and outcome.status == "pass" for outcome in self._at_good_values.values())

    def guess(self, value: str, good: str) -> Outcome | None:
        """The call's outcome at `value`, once it has passed at a value that is known to be good."""
        if not self._builds_like(self._prober.job(value)):
            return None
        if not self.is_trusted and good not in self._at_good_values:
            self._at_good_values[good] = self._outcome_at(good)
        if not self.is_trusted:
            return None
        return self._at_good_values.get(value) or self._outcome_at(value)

    def close(self) -> None:
        self._is_closed = True
        if self._session:
            self._session.close()

    def _builds_like(self, job: Job) -> bool:
        """Whether the call that was recorded is probably the one that this job's own build would make."""
        try:
            self._own_files = self._own_files or self._files_of(self._job)
            files = self._files_of(job)
        except InfrastructureError:
            return False
        commands = self._context.matrix.commands
        return job.recipe == self._job.recipe and _same_build_scripts(self._own_files, files, commands)

    def _outcome_at(self, value: str) -> Outcome | None:
        """The call's outcome on the value's files, if it tells good from bad. Any trouble closes the replay."""
        if self._is_closed:
            return None
        request = self._prober.request(value)
        logger = CellLogger(self._context, request)
        try:
            with closing(logger.log):
                return self._reuse_or_run(request, logger)
        except InfrastructureError:
            self.close()
            return None

    def _reuse_or_run(self, request: CellRequest, logger: CellLogger) -> Outcome | None:
        cell, index = request.job.cell, self._context.result_index
        snapshots = self._context.sources.snapshots(cell, logger.activity)
        archives = [each.archive for each in snapshots]
        key = self._key(request, archives)
        if stored := index.get(key):
            outcome = replace(stored, id=cell.id, axes=dict(cell.axes), cached=True)
        else:
            workspace = self._workspace_with_call(request)
            self._present_files = _lay_over(workspace, self._present_files, archives, logger.activity)
            outcome = self._run(workspace, self._call, request.job, logger)
            logger.log.close()
            index.put(key, outcome if self._is_telling(outcome) else None)
        files = digest([each.digest for each in snapshots])
        return replace(outcome, commit=snapshots[0].commit, files=files) if self._is_telling(outcome) else None

    def _key(self, request: CellRequest, archives: Sequence[Path]) -> str:
        """The key of a replay's result. Values that are equal in all that the call can read share it."""
        failure = self._failure
        build = (failure.axes, failure.environment, failure.files, self._context.matrix.commands)
        variables = {name: value for name, value in request.job.variables.items() if name not in _SOURCE_VARIABLES}
        files = _digest_of_reachable(archives, failure.compiles.failed if failure.compiles else ())
        return digest("replay", *build, variables, files, request.command_id)

    def _workspace_with_call(self, request: CellRequest) -> Workspace:
        """The failed build's workspace, once a call recorded in it is found to give the very failure."""
        self._session = self._session or self._prober.run(self._value, again=True, keep=True).session
        if not self._session:
            raise InfrastructureError("The build did not fail again.")
        workspace = self._session.workspace
        if self._call:
            return workspace
        self._present_files = self._own_files
        logger = CellLogger(self._context, replace(request, job=self._job, log_prefix=f"{request.log_prefix}check-"))
        with closing(logger.log):
            calls = workspace.capture(_LIST_CALLS, {"wrapper": workspace.paths.wrapper}, logger.activity)
            for call in filter(str.isdigit, calls.text.split()[:_MAX_CALLS]):
                if self._target.judge(self._run(workspace, call, self._job, logger)) == "bad":
                    self._call = call
                    return workspace
        raise InfrastructureError("No recorded call gives the failure.")

    def _run(self, workspace: Workspace, call: str, job: Job, logger: CellLogger) -> Outcome:
        logger.enter("build")
        start = logger.log.section(step_title("build", "only the compiler call that failed"))
        variables = {"wrapper": workspace.paths.wrapper, "call": call}
        assert self._session
        ending = workspace.run(_REPLAY, variables, self._session.prepared.timeout, logger.activity)
        if ending.timed_out:
            raise InfrastructureError("The replay ran out of time.")
        outcome = Outcome(
            job.cell.id,
            dict(job.cell.axes),
            "pass",
            seconds=logger.timings()["build"],
            runtime=self._failure.runtime,
            host=self._failure.host,
            emulated=self._failure.emulated,
            log=logger.log_name,
        )
        if ending.ok:
            return outcome
        return replace(outcome, status="fail", stage="build", diagnosis=logger.log.read(start).cause)

    def _is_telling(self, outcome: Outcome) -> bool:
        return not (outcome.diagnosis and outcome.diagnosis.infrastructure) and self._target.judge(outcome) != "skip"

    def _files_of(self, job: Job) -> _Listing:
        snapshots = self._context.sources.snapshots(job.cell, Activity(cancellation=self._context.cancellation))
        return _listing([each.archive for each in snapshots])


def _same_build_scripts(one: _Listing, other: _Listing, commands: Sequence[str]) -> bool:
    """Whether no script that may decide how the compiler is called differs."""
    named = {word.removeprefix("./") for command in commands for word in re.findall(r"[\w./-]+\.py\b", command)}
    differing = (name for name, _ in one.items() ^ other.items())
    return not any(name in named or _BUILD_SCRIPT.search(name) for name in differing)


def _digest_of_reachable(archives: Sequence[Path], sources: Collection[str]) -> str:
    """A digest of the files that sources with these names probably read, going by the names in `#include` lines."""
    includes: dict[str, set[str]] = defaultdict(set)
    for member, content in _files(archives):
        includes[basename(member.name)].update(map(os.fsdecode, _INCLUDE.findall(content)))
    is_generated = not includes.keys() >= set(sources)  # such a source may include any header
    named = set() if is_generated else set[str]().union(*includes.values())
    # A header that no line names may come in through a macro or an option.
    found = {*sources, *(name for name in includes.keys() - named if name.endswith(_HEADERS))}
    reached: set[str] = set()
    while found:
        reached |= found
        found = {name for each in found for name in includes[each]} - reached
    return digest({name: facts for name, facts in _listing(archives).items() if basename(name) in reached})


def _lay_over(workspace: Workspace, present: _Listing, archives: Sequence[Path], activity: Activity) -> _Listing:
    """Turn the source in a workspace into that of the archives, by changing only what differs. Returns its listing."""
    wanted = _listing(archives)
    gone = sorted(present.keys() - wanted.keys())
    for start in range(0, len(gone), 200):
        remove = shlex.join(["rm", "-f", "--", *gone[start : start + 200]])
        must_succeed(partial(workspace.run, remove, {}, 300), activity)
    if changed := {name for name, _ in wanted.items() - present.items()}:
        with scratch_folder() as scratch:
            with tarfile.open(scratch / "changes.tar", "w") as changes:
                for member, content in _files(archives):
                    if member.name in changed:
                        changes.addfile(member, io.BytesIO(content))
            workspace.unpack(scratch / "changes.tar", activity)
    return wanted


def _listing(archives: Sequence[Path]) -> _Listing:
    """The files of the archives. A later archive lies over an earlier one."""
    return {
        member.name: (member.mode, member.linkname, hashlib.sha256(content).hexdigest())
        for member, content in _files(archives)
    }


def _files(archives: Sequence[Path]) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    """Each file and link with its content, but not git's own, which are no part of a compile."""
    for member, content in read_members(*archives):
        if not member.isdir() and ".git" not in member.name.split("/"):
            yield member, content.read() if content else b""
