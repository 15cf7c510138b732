"""What runs cells: one host, several, or a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from orchestrator.execution.context import RunContext
from orchestrator.execution.plan import Job
from orchestrator.runtimes.base import Runtime
from orchestrator.store.records import HostTrouble, Outcome


class Executor(ABC):
    """`moves` counts the times that `run_pinned` had to leave its host.

    `keeps_builds` says whether it honours `Context.keep`, and `compilers` how many a pinned cell may run at once.
    `runtimes` are those that this process drives itself.
    """

    description: str
    keeps_builds: bool
    compilers: int
    runtimes: Sequence[Runtime] = ()
    moves = 0

    @abstractmethod
    def run_all(self, context: RunContext, jobs: Sequence[Job], finished: Callable[[Outcome], None]) -> None:
        """Calls `finished` once for each job, from any thread. However it ends, nothing is left running."""

    @abstractmethod
    def run_pinned(self, context: RunContext, job: Job) -> Outcome:
        """On the same host as before, if that fits the job and works. Threads may call it at once."""

    @abstractmethod
    def recall(self, context: RunContext, job: Job) -> Outcome | None:
        """What `run_pinned` would reuse, if that is quick to tell. No step is run."""

    @property
    @abstractmethod
    def troubles(self) -> tuple[HostTrouble, ...]: ...

    @abstractmethod
    def close(self) -> None: ...
