"""The addresses under which results are reused. Each covers all that could change its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.compilers import wrapper
from orchestrator.execution.plan import Job
from orchestrator.matrix.model import Matrix
from orchestrator.runtimes.gpus import Gpu
from orchestrator.sources.snapshot import Snapshot
from orchestrator.support.cache import lasting_token
from orchestrator.support.hashing import digest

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
    return digest(lasting_token("salt", 64), values) if values else ""


def _reads_commit(matrix: Matrix, snapshots: Sequence[Snapshot], variables: Mapping[str, str]) -> bool:
    """Commits with equal files share a result, unless something could read which commit it is."""
    texts = [*matrix.commands, *variables.values()]
    return any(snapshot.reads_commit for snapshot in snapshots) or any(_COMMIT in text for text in texts)
