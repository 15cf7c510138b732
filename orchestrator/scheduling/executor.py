"""The interface of whatever runs cells."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence

from orchestrator.execution.cell import CellResult
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.runtimes.base import Runtime
from orchestrator.store.records import HostTrouble, Outcome


class Executor(ABC):
    """Runs cells on one or more hosts: a `HostPool`, or a Ray `Cluster`."""

    description: str
    keeps_builds: bool  # whether it honours a request's `keep_failed_build`
    compilers: int  # how many a pinned cell may run at once
    runtimes: Sequence[Runtime] = ()  # those that this process drives itself
    moves = 0  # how often `run_pinned` has had to leave its host

    @abstractmethod
    def run_all(self, context: RunContext, requests: Sequence[CellRequest]) -> Generator[Outcome, None, None]:
        """Yields each cell's outcome as it arrives. Once it has ended or is closed, nothing is left running."""

    @abstractmethod
    def run_pinned(self, context: RunContext, request: CellRequest) -> CellResult:
        """Runs a cell on the same host as the last, if that fits it and works. Threads may call it at once."""

    def recall(self, context: RunContext, request: CellRequest) -> Outcome | None:
        """What `run_pinned` would reuse, if that is quick to tell. No step is run."""
        return None

    @property
    @abstractmethod
    def troubles(self) -> tuple[HostTrouble, ...]: ...

    @abstractmethod
    def close(self) -> None: ...
