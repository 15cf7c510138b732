"""One host that this process drives: how many cells it runs at once, and whether it still answers."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from orchestrator.errors import InfrastructureError
from orchestrator.execution.cell import CellResult, CellRunner
from orchestrator.execution.request import CellRequest, RunContext
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.scheduling.placement import HostProfile
from orchestrator.store.records import HostTrouble

_MEMORY_PER_CELL = 4 << 30


def default_slots(host: Host) -> int:
    """How many cells a host runs at once without --jobs. A large one runs fewer than its cores, for early results."""
    by_cores = min(host.cpus, max(4, host.cpus // 4))
    return max(1, min(by_cores, host.memory // _MEMORY_PER_CELL))


class Worker(HostProfile):
    """A host with its runtime. Once it is lost, the cells that only it can run wait `timeout` seconds for it."""

    def __init__(
        self, runtime: Runtime, jobs: int | None, timeout: float, notify: Callable[[str], None], *, is_listed: bool
    ) -> None:
        super().__init__(runtime.name, runtime.host, is_listed=is_listed)
        self.runtime = runtime
        self.slots = jobs or default_slots(runtime.host)
        self.trouble: HostTrouble | None = None
        self._timeout, self._notify = timeout, notify
        self._losses = 0
        self._lost_at: float | None = None
        self._lock = threading.Lock()  # a bisect's probes each have a scheduler, and share the workers

    @property
    def is_up(self) -> bool:
        return not (self.is_dropped or self._lost_at)

    @property
    def is_gone(self) -> bool:
        return self.is_dropped or bool(self._lost_at and time.monotonic() - self._lost_at > self._timeout)

    def compilers(self, cells_left: int) -> int:
        """How many compilers one cell may run at once. The last cells get what the others have freed."""
        sharing = max(1, min(self.slots, cells_left))
        return max(1, self.host.compilers // sharing)

    def recall(self, context: RunContext, request: CellRequest) -> CellResult | None:
        """The stored result that this host would reuse. No step is run."""
        with closing(CellRunner(context, request, self.runtime)) as cell:
            result = cell.prepare()
        return result if result and result.outcome.cached else None

    def check_connection(self) -> None:
        """Notes that the host is lost, or is back. Leftovers are removed before it gets cells again."""
        with self._lock:
            if self.runtime.losses > self._losses:
                self._losses, self._lost_at = self.runtime.losses, time.monotonic()
                self.add_strike()
                self.report(
                    f"it stopped answering {self._losses} times" if self._losses > 1 else "it stopped answering"
                )
            if self._lost_at and not self.runtime.is_lost():
                with suppress(InfrastructureError):
                    self.runtime.remove_leftovers()
                self._lost_at = None
                if not self.is_dropped:
                    self._notify(f"Host {self.name} answers again.")

    def record_failure(self, cause: str, *, is_strike: bool) -> None:
        super().record_failure(cause, is_strike=is_strike)
        if not is_strike:
            self.report(f"it could not run a cell that another host did: {cause}")
        elif self.is_dropped:
            self.report(f"it kept failing cells that other hosts ran: {cause}")
        elif self.strikes == 1:
            self.report(f"it failed a cell that another host ran: {cause}")

    def report(self, trouble: str) -> None:
        """Tells the user. The trouble for which a host was dropped stays its last."""
        if not (self.trouble and self.trouble.dropped):
            self.trouble = HostTrouble(self.name, trouble, self.is_dropped)
            self._notify(str(self.trouble))
