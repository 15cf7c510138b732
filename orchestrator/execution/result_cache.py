"""The addresses under which results are reused. Each covers all that could change its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.compilers import wrapper
from orchestrator.errors import REPEATABLE_FAILURES
from orchestrator.execution.instruments import Inputs
from orchestrator.execution.plan import Job
from orchestrator.execution.verdict import Verdict
from orchestrator.matrix.model import Matrix
from orchestrator.observers import reads
from orchestrator.runtimes.gpus import Gpu
from orchestrator.sources.snapshot import Reason, Snapshot
from orchestrator.store.records import Outcome, Reuse
from orchestrator.support.cache import persistent_token
from orchestrator.support.hashing import digest

# MERGED Decides whether a stored result with the right key still holds. In doubt, the cell runs again.


def conditions(verdict: Verdict, inputs: Inputs, snapshots: Sequence[Snapshot], command: str, started_ns: int) -> Reuse:
    """Of a new result, whose steps began at `started_ns` by the system's clock."""
    doubt = inputs.doubt
    is_repeatable = verdict.stage == "build" and verdict.diagnosis and verdict.diagnosis.category in REPEATABLE_FAILURES
    if verdict.status == "fail" and not is_repeatable:
        doubt = doubt or "such a failure may not happen again"
    if reads.changed_since(inputs.host_reads, started_ns):
        doubt = doubt or "a file of the host's changed while its steps read it"
    host_files = reads.keep(inputs.host_reads) if inputs.host_reads else ""
    # A file that the build missed may since have appeared where the snapshot leaves it out.
    left_out = _omissions(snapshots) if verdict.status == "fail" else ""
    return Reuse(doubt, command if doubt else "", host_files, left_out)


def still_holds(stored: Outcome, snapshots: Sequence[Snapshot], command: str) -> bool:
    reuse = stored.reuse
    if reuse.doubt and not (command and reuse.command == command):
        return False
    if reuse.left_out and reuse.left_out != _omissions(snapshots):
        return False
    return not reuse.host_files or reads.is_unchanged(reuse.host_files)


def _omissions(snapshots: Sequence[Snapshot]) -> str:
    """Those that are the user's own doing. Our results, and what lies around the source, come and go."""
    omissions = (each for snapshot in snapshots for each in snapshot.omissions)
    return digest([ascii(each) for each in omissions if each.reason not in (Reason.OWN_FOLDER, Reason.OUTSIDE)])


# Raise it when a release runs or judges the same steps differently.
_RULES = 4
_COMMIT = "MATRIX_COMMIT"


@dataclass(frozen=True)
class Keys:
    """`build` is for the steps before smoke. `smoke` is None where that step will not run."""

    build: str
    smoke: str | None

    def within(self, scope: object) -> "Keys":
        return Keys(digest(self.build, scope), self.smoke and digest(self.smoke, scope))


def result_keys(
    matrix: Matrix, place: Sequence[str], snapshots: Sequence[Snapshot], variables: Mapping[str, str], gpu: Gpu | None
) -> Keys:
    """`place` is the runtime, the environment as built, and the digests of pip's index and of the secrets."""
    commands = {step.name: step.commands for step in matrix.steps}
    smoke = commands.pop("smoke", None)
    if not _reads_commit(matrix, snapshots, variables):
        variables = {name: value for name, value in variables.items() if name != _COMMIT}
    build = digest(
        _RULES,
        place,
        [snapshot.digest for snapshot in snapshots],
        commands,
        variables,
        matrix.timeout,
        wrapper.has_cache(),
        matrix.compiles_cuda,
        bool(smoke),
    )
    return Keys(build, digest(build, smoke, matrix.sanitize, gpu.model, gpu.driver) if smoke and gpu else None)


def inputs_key(matrix: Matrix, job: Job, snapshots: Sequence[Snapshot]) -> str:
    """The part of a cell's keys that is the same on every host."""
    return result_keys(matrix, [job.recipe.dockerfile], snapshots, job.variables, None).build


def secrets_digest(values: Mapping[str, str]) -> str:
    """Salted with a number that stays in the cache, so that a published key cannot be used to guess a secret."""
    return digest(persistent_token("salt", 64), values) if values else ""


def _reads_commit(matrix: Matrix, snapshots: Sequence[Snapshot], variables: Mapping[str, str]) -> bool:
    """Commits with equal files share a result, unless something could read which commit it is."""
    texts = [*matrix.commands, *variables.values()]
    return any(snapshot.reads_commit for snapshot in snapshots) or any(_COMMIT in text for text in texts)
