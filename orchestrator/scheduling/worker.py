"""One host of a fleet, and its health."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.base import Host, Runtime
from orchestrator.scheduling.placement import MOST_STRIKES, HostProfile
from orchestrator.store.records import HostTrouble

# MERGED Shares a host's cores and memory among cells.
_MEMORY_PER_CELL = 4 << 30


@dataclass(frozen=True)
class Capacity:
    host: Host
    slots: int

    @classmethod
    def of(cls, host: Host, jobs: int | None) -> "Capacity":
        """A large host runs fewer cells than it has cores, so that the first results come early."""
        by_cores = min(host.cpus, max(4, host.cpus // 4))
        return cls(host, jobs or max(1, min(by_cores, host.memory // _MEMORY_PER_CELL)))

    def compilers(self, cells_left: int) -> int:
        """How many compilers one cell may run at once. The last cells get what the others have freed."""
        sharing = max(1, min(self.slots, cells_left))
        return max(1, self.host.compilers // sharing)


class Worker:
    """Cells that only this host can run wait `patience` seconds for it to come back."""

    def __init__(self, runtime: Runtime, jobs: int | None, patience: float, *, is_listed: bool) -> None:
        self.runtime, self.name = runtime, runtime.host.name
        self.profile = HostProfile(runtime.name, runtime.host, is_listed=is_listed)
        self.budget = Capacity.of(runtime.host, jobs)
        self.trouble: HostTrouble | None = None
        self.is_dropped = False
        self._patience = patience
        self._losses = self._strikes = 0
        self._lost_at: float | None = None
        self._lock = threading.Lock()

    @property
    def is_up(self) -> bool:
        return not (self.is_dropped or self._lost_at)

    @property
    def is_gone(self) -> bool:
        return self.is_dropped or bool(self._lost_at and time.monotonic() - self._lost_at > self._patience)

    def notice_changes(self, say: Callable[[str], None]) -> None:
        """Leftovers are removed before a host that is back gets cells again."""
        with self._lock:
            if self.runtime.losses > self._losses:
                self._losses, self._lost_at = self.runtime.losses, time.monotonic()
                self._strikes += 1
                times = f" {self._losses} times" if self._losses > 1 else ""
                self.report(f"it stopped answering{times}", say, drop=self._strikes >= MOST_STRIKES)
            if self._lost_at and not self.runtime.is_lost():
                with suppress(InfrastructureError):
                    self.runtime.remove_leftovers()
                self._lost_at = None
                if not self.is_dropped:
                    say(f"Host {self.name} answers again.")

    def strike(self, cause: str, say: Callable[[str], None]) -> None:
        """For an `error` here of a cell that then got a verdict on another host."""
        self._strikes += 1
        if self._strikes == 1 or self._strikes >= MOST_STRIKES:
            deed = "failed a cell that another host" if self._strikes == 1 else "kept failing cells that other hosts"
            self.report(f"it {deed} ran: {cause}", say, drop=self._strikes >= MOST_STRIKES)

    def acquit(self) -> None:
        self._strikes = 0

    def report(self, trouble: str, say: Callable[[str], None], *, drop: bool = False) -> None:
        if not self.is_dropped:
            self.is_dropped, self.trouble = drop, HostTrouble(self.name, trouble, drop)
            say(str(self.trouble))
