"""What `explore` adds to its run: the ranges that it found, and the cells that it inferred."""

from dataclasses import dataclass, replace
from typing import Literal

from orchestrator.diagnosis.model import Diagnosis

Verdict = Literal["pass", "built", "fail"]


@dataclass(frozen=True)
class Inferred:
    """A cell that was not run, and the status that the cells around it imply."""

    axes: dict[str, str]
    status: Verdict
    stage: str | None = None  # of a `fail`


@dataclass(frozen=True)
class Scale:
    """The values that an axis has in the possible cells."""

    axis: str
    versions: tuple[str, ...] = ()  # oldest first
    others: tuple[str | None, ...] = ()  # those with no order. None is the value of a cell that lacks the axis
    listed: tuple[str, ...] = ()  # `versions` with those that only the matrix file has, if there are any such

    @property
    def values(self) -> tuple[str | None, ...]:
        return self.versions + self.others


@dataclass(frozen=True)
class Range:
    """Cells with one result. Each was run or is inferred, so a range holds no cell that is unknown."""

    status: Literal["pass", "built", "fail", "no verdict"]
    when: dict[str, tuple[str | None, ...]]  # only the axes that bound it
    ran: int = 0
    inferred: int = 0
    hidden: int = 0  # further cells that meet `when`, and are in a failing range that is listed before it
    stage: str | None = None
    cause: Diagnosis | None = None  # of one of its failures
    requirements: tuple[str, ...] = ()  # of a range that works, a specifier for each axis that has versions in it


@dataclass(frozen=True)
class KnownEntry:
    """An entry for `known_failures`."""

    when: dict[str, tuple[str, ...]]
    stage: str | None = None
    log_contains: str | None = None


@dataclass(frozen=True)
class Exploration:
    """The answer of `explore`. It is empty while the run goes on, and stays so if its process is killed."""

    possible: int = 0  # the cells that were run, are inferred or are unknown
    impossible: int = 0
    unknown: int = 0  # not run, and not settled by those that were
    unlisted: int = 0  # inferred to fail, and not as the matrix's `known_failures` expects
    builds: int = 0  # the cells that were run, less those that were reused or skipped
    budget: int | None = None
    thorough: bool = False
    pairs_left_out: tuple[tuple[str, ...], ...] = ()  # the axes whose every pair of values was not looked at
    scales: tuple[Scale, ...] = ()
    ranges: tuple[Range, ...] = ()  # those that work may overlap. Of those that fail, a cell is in the first it meets
    known_failures: tuple[KnownEntry, ...] = ()

    @property
    def without_offers(self) -> "Exploration":
        """With no specifiers and no entries, for a run in which a cell has failed since."""
        return replace(self, ranges=tuple(replace(each, requirements=()) for each in self.ranges), known_failures=())

    @property
    def is_out_of_budget(self) -> bool:
        return bool(self.unknown and self.budget and self.builds >= self.budget)
