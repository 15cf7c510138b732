"""Decides all reuse of results. In doubt the cell runs again, which the compiler cache makes cheap.

A result is reused if its key is the same (`result_keys`) and the conditions stored with it still hold (`Reuse`).
"""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from orchestrator.compilers import wrapper
from orchestrator.errors import REPEATABLE_FAILURES
from orchestrator.execution.instruments import Inputs
from orchestrator.execution.plan import Job
from orchestrator.execution.preparation import Prepared
from orchestrator.execution.request import RunContext
from orchestrator.matrix.model import Matrix
from orchestrator.observers import reads
from orchestrator.runtimes.gpus import Gpu
from orchestrator.sources.snapshot import Reason, Snapshot
from orchestrator.store.records import Outcome, Reuse
from orchestrator.support.activity import Activity
from orchestrator.support.cache import locked
from orchestrator.support.hashing import digest

# Raise it when a release runs or judges the same steps differently.
_RULES_VERSION = 8
_COMMIT = "MATRIX_COMMIT"


@dataclass(frozen=True)
class Keys:
    """The keys of one cell's result. The conditions that are stored with it cover what a key cannot."""

    build: str  # for a result of the steps before smoke
    smoke: str | None  # None where that step will not run

    def within(self, scope: object) -> "Keys":
        return Keys(digest(self.build, scope), self.smoke and digest(self.smoke, scope))


class ResultCache:
    """Looks up and stores the result of one prepared cell."""

    def __init__(self, prepared: Prepared) -> None:
        context, request, runtime = prepared.context, prepared.request, prepared.runtime
        self._context, self._request, self._prepared = context, request, prepared
        self._index = context.result_index
        self._pages = {name: whole for each in prepared.snapshots for name, whole in each.pages.items()}
        setting = (runtime.name, prepared.environment.identity, runtime.settings.index_digest, context.secrets.digest)
        gpu = next(iter(prepared.choice.gpus), None)
        self._keys = result_keys(context.matrix, setting, prepared.snapshots, prepared.variables, gpu)
        if prepared.is_cpu:  # its smoke step runs as the others do
            self._keys = self._keys.within(context.matrix.commands)
        # --fresh and --repeat reuse nothing of other commands. A resumable one keeps its results under keys of its own.
        self._is_fresh = context.options.fresh or request.repeat > 1
        self._own_keys = None
        if self._is_fresh and request.resumable:
            self._own_keys = self._keys.within((request.command_id, request.repeat))

    def lock(self, activity: Activity) -> AbstractContextManager[object]:
        """Held while the steps run, so that a cell with the same key waits for their result."""
        return lock_result(self._context, self._keys.build, activity)

    def get(self) -> Outcome | None:
        """The stored outcome, if it may stand for this cell."""
        keys = self._own_keys if self._is_fresh else self._keys
        if not (keys and self._request.reuse):
            return None
        stored = self._get_if_valid(keys.build)
        if keys.smoke and not (stored and stored.status == "fail"):  # only a failed build or check needs no GPU
            return self._get_if_valid(keys.smoke)
        if stored and stored.status == "built" and not self._prepared.is_cpu:
            return replace(stored, reason=self._prepared.choice.reason)
        return stored

    def put(self, outcome: Outcome, inputs: Inputs, started_ns: int, *, log_is_cut: bool) -> Outcome:
        """Stores a new verdict in place of all that it contradicts, and returns it with its conditions of reuse."""
        if outcome.status == "error":
            return outcome
        outcome = replace(outcome, reuse=self._conditions(outcome, inputs, started_ns))
        # A later `log_contains` or --match may ask for a line that was cut.
        lacks_evidence = outcome.status == "fail" and log_is_cut
        # One run may pass where a second does not, as a step need not be made to run twice.
        may_pass_once = outcome.repeats and 0 < outcome.repeats.failures < outcome.repeats.runs
        on_gpu = outcome.gpu is not None
        self._replace(self._keys, None if lacks_evidence or may_pass_once else outcome, on_gpu=on_gpu)
        if self._own_keys:
            self._replace(self._own_keys, outcome, on_gpu=on_gpu)
        shared_key = inputs_key(self._context.matrix, self._request.job, self._prepared.snapshots)
        self._index.supersede(shared_key, outcome, filter(None, (self._keys.build, self._keys.smoke)))
        return outcome

    def _replace(self, keys: Keys, outcome: Outcome | None, *, on_gpu: bool) -> None:
        key, other = (keys.smoke, keys.build) if keys.smoke and on_gpu else (keys.build, keys.smoke)
        if other:
            self._index.put(other, None)  # first, as we may be killed between the two
        self._index.put(key, outcome)

    def _conditions(self, outcome: Outcome, inputs: Inputs, started_ns: int) -> Reuse:
        doubt = inputs.doubt
        if outcome.status == "fail" and not _is_repeatable(outcome):
            doubt = doubt or "such a failure may not happen again"
        if reads.changed_since(inputs.host_reads, started_ns):
            doubt = doubt or "a file of the host's changed while its steps read it"
        host_files = reads.keep(inputs.host_reads) if inputs.host_reads else ""
        # A file that the build missed may since have appeared where the snapshot leaves it out.
        left_out = self._omissions_digest() if outcome.status == "fail" else ""
        seen = inputs.pages | {posixpath.basename(each.name) for each in outcome.kept_files}
        pages = {name: whole for name, whole in self._pages.items() if posixpath.basename(name) in seen}
        return Reuse(doubt, self._request.command_id if doubt else "", host_files, left_out, pages)

    def _get_if_valid(self, key: str) -> Outcome | None:
        stored = self._index.get(key)
        if not stored:
            return None
        if (
            self._request.keep_in
            and self._context.matrix.artifacts
            and stored.stage != "build"
            and not stored.artifacts
        ):
            return None  # a bisect's, which kept none
        conditions = stored.reuse
        is_own = conditions.command and conditions.command == self._request.command_id
        if conditions.doubt and not (is_own or (self._request.is_a_lead and _is_repeatable(stored))):
            return None
        if conditions.left_out and conditions.left_out != self._omissions_digest():
            return None
        if not conditions.pages.items() <= self._pages.items():
            return None
        if conditions.host_files and not reads.is_unchanged(conditions.host_files):
            return None
        return stored

    def _omissions_digest(self) -> str:
        """A hash of what the user has left out of the source. Our results, and what lies around it, come and go."""
        omissions = (each for snapshot in self._prepared.snapshots for each in snapshot.omissions)
        return digest([ascii(each) for each in omissions if each.reason not in (Reason.OWN_FOLDER, Reason.OUTSIDE)])


def result_keys(
    matrix: Matrix, setting: Sequence[str], snapshots: Sequence[Snapshot], variables: Mapping[str, str], gpu: Gpu | None
) -> Keys:
    """A cell's keys. `setting` is the runtime, the environment as built, and digests of pip's index and the secrets."""
    commands = {step.name: step.commands for step in matrix.steps}
    smoke = commands.pop("smoke", None)
    if not _reads_commit(matrix, snapshots, variables):  # so that commits with equal files share a result
        variables = {name: value for name, value in variables.items() if name != _COMMIT}
    build = digest(
        _RULES_VERSION,
        setting,
        [snapshot.digest for snapshot in snapshots],
        commands,
        variables,
        matrix.timeout,
        wrapper.has_cache(),
        matrix.compiles_cuda,
        bool(smoke),
        matrix.gpu_in_build and ((gpu.model, gpu.driver) if gpu else "simulated"),
    )
    if matrix.artifacts:  # only then, so that the keys of other matrices stay as they were
        build = digest(build, matrix.artifacts)
    if matrix.draft:
        build = digest(build, "draft")
    if matrix.untrusted:
        build = digest(build, "untrusted")
    return Keys(build, digest(build, smoke, matrix.sanitize, gpu.model, gpu.driver) if smoke and gpu else None)


def inputs_key(matrix: Matrix, job: Job, snapshots: Sequence[Snapshot]) -> str:
    """A key that is the same on every host, so that a new verdict can withdraw what other hosts have stored."""
    return result_keys(matrix, [job.recipe.dockerfile], snapshots, job.variables, None).build


def lock_result(context: RunContext, key: str, activity: Activity) -> AbstractContextManager[object]:
    return locked(f"{context.results.folder.resolve()} {key}", activity, "a cell with the same inputs")


def _is_repeatable(failure: Outcome) -> bool:
    cause = failure.diagnosis
    return failure.stage == "build" and bool(cause and cause.category in REPEATABLE_FAILURES)


def _reads_commit(matrix: Matrix, snapshots: Sequence[Snapshot], variables: Mapping[str, str]) -> bool:
    texts = [*matrix.commands, *matrix.artifacts, *variables.values()]
    return any(snapshot.reads_commit for snapshot in snapshots) or any(_COMMIT in text for text in texts)
