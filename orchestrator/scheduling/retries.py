"""When a cell is tried on another host, and when a host is dropped. Hosts files and Ray share these rules."""

from dataclasses import dataclass, field

from orchestrator.errors import WORTH_ANOTHER_HOST, Category
from orchestrator.store.records import Outcome

# So many hosts may each give a cell an `error` before that stands.
MAX_TRIES = 3
# So many losses, or cells that failed only there, drop a host, unless it gives a verdict between them.
MAX_STRIKES = 3


class HostHealth:
    """A host's record of failures. A host that is dropped gets no more cells."""

    strikes = 0
    is_dropped = False
    last_failure: str | None = None

    def add_strike(self) -> None:
        self.strikes += 1
        if self.strikes >= MAX_STRIKES:
            self.is_dropped = True

    def record_failure(self, cause: str, *, is_strike: bool) -> None:
        """Records an `error` here of a cell that then got a verdict on another host."""
        self.last_failure = cause
        if is_strike:
            self.add_strike()


@dataclass
class Attempts:
    """What has gone wrong with one cell so far."""

    errors: dict[HostHealth, Outcome] = field(default_factory=dict)  # by the host that gave each
    losses: int = 0  # hosts that were lost under it, which the cell itself may have caused

    @property
    def may_continue(self) -> bool:
        """Whether another host may try. One that only lacked the image has not used up a try."""
        return sum(not lacks_image(each) for each in self.errors.values()) < MAX_TRIES and self.losses <= MAX_TRIES

    def settle(self, host: HostHealth, final: Outcome) -> None:
        """Updates the hosts' records. Only a verdict shows that the earlier errors were the fault of their hosts."""
        if final.status == "error":
            return
        if not final.cached:
            host.strikes = 0
        for other, error in self.errors.items():
            assert error.diagnosis
            # Other cells need other images, and less memory.
            is_about_cell = lacks_image(error) or error.diagnosis.category is Category.OUT_OF_MEMORY
            other.record_failure(error.diagnosis.line, is_strike=not is_about_cell)


def may_go_better_elsewhere(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    is_host_error = outcome.status == "error" and outcome.stage != "source"
    return bool(is_host_error and cause and cause.category in WORTH_ANOTHER_HOST)


def lacks_image(outcome: Outcome) -> bool:
    cause = outcome.diagnosis
    return bool(cause and (cause.category is Category.IMAGE_UNAVAILABLE or cause.pull_failed))
