"""What the cells of one run share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields
from functools import partial

from orchestrator.execution.compiling import FailedBuild
from orchestrator.execution.expectations import with_expectation
from orchestrator.execution.gpus import lease
from orchestrator.execution.plan import Planner
from orchestrator.execution.sources import Sources
from orchestrator.execution.turns import SlotGate
from orchestrator.matrix.model import Cell, Matrix
from orchestrator.runtimes.base import Runtime
from orchestrator.runtimes.gpus import Gpu
from orchestrator.store.records import Outcome
from orchestrator.store.results import Results
from orchestrator.support import sizes
from orchestrator.support.activity import Activity, Cancellation


@dataclass(frozen=True)
class RunOptions:
    """Within one `scope`, a result is reused even with `fresh` or `repeat`: that is how a bisect resumes.

    `reuse` is about results alone. Sources with the names in `uncached` are compiled without the cache.
    `match` is a pattern that will be looked for in the logs. `run` is the id of the run, or of the one that it resumes.
    """

    jobs: int | None = None
    repeat: int = 1
    fresh: bool = False
    force: bool = False
    require_gpu: bool = False
    scope: str = ""
    reuse: bool = True
    uncached: tuple[str, ...] = ()
    match: str | None = None
    log_limit: int = field(default_factory=sizes.log_limit)
    run: str = ""

    @property
    def command(self) -> str:
        """Tells this run or bisect from any other, but not from one that resumes it."""
        return self.scope or self.run


class Listener:
    """Told of a run's progress, from any thread. This one does nothing."""

    def working(self, cell: Cell, stage: str, detail: str) -> None:
        pass

    def finished(self, outcome: Outcome) -> None:
        pass

    def notice(self, text: str) -> None:
        """News of a host."""


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """`secrets` go to the steps, and `hidden` are masked in all output. `sharing` pinned cells run at once.

    `keep` is handed the workspace of a build that failed, and must close it.
    """

    matrix: Matrix
    options: RunOptions
    planner: Planner
    sources: Sources
    results: Results
    log_prefix: str
    listener: Listener
    cancellation: Cancellation
    secrets: dict[str, str] = field(repr=False)
    secrets_digest: str
    hidden: tuple[str, ...] = field(repr=False)
    sharing: int = 1
    keep: Callable[[FailedBuild], None] | None = None

    def expecting(self, outcome: Outcome) -> Outcome:
        """With what the matrix's known failures say of it."""
        known = self.matrix.known_failure_for(Cell(outcome.id, outcome.axes))
        return with_expectation(outcome, known, self.results.folder)

    def on(
        self, runtime: Runtime, compilers: Callable[[], int] | None = None, turns: SlotGate | None = None
    ) -> "OnHost":
        shared = {each.name: getattr(self, each.name) for each in fields(RunContext)}
        compilers = compilers or (lambda: runtime.host.compilers)
        shared["hidden"] = (*self.hidden, *runtime.settings.secrets)
        return OnHost(**shared, runtime=runtime, compilers=compilers, turns=turns, lease=partial(lease, runtime))


@dataclass(frozen=True, kw_only=True)
class OnHost(RunContext):
    """`compilers` is the MAX_JOBS of the moment. `lease` holds one of these GPUs."""

    runtime: Runtime
    compilers: Callable[[], int]
    turns: SlotGate | None
    lease: Callable[[Sequence[Gpu], Activity], AbstractContextManager[Gpu]]
