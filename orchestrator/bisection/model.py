"""What the search is given, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

ProbeVerdict = Literal["good", "bad", "skip"]
Kind = Literal["break", "fix"]
# A `stored` result and a `replay` only guide the search. An `early` run is the bisect's own, as a `run` is, but began
# out of turn, or before the environment changed.
TrialSource = Literal["stored", "replay", "early", "run"]

# How often a search begins again for each of these reasons: a lost host, a changed environment, another failure.
MAX_RESTARTS = 2


@dataclass(frozen=True)
class Span:
    """The values between two ends."""

    good: str
    bad: str
    base: str  # the newest value that both ends descend from, and usually one of them
    parents: Mapping[str, tuple[str, ...]]  # of every value that is newer than `base`

    @classmethod
    def along(cls, values: Sequence[str], good: str, bad: str) -> "Span":
        """The span on a line of values, which are given oldest first."""
        first, last = sorted((values.index(good), values.index(bad)))
        return cls(good, bad, values[first], {new: (old,) for old, new in pairwise(values[first : last + 1])})


@dataclass(frozen=True)
class Observation:
    """What the search takes a value to be."""

    verdict: ProbeVerdict
    runs: int = 1  # with `failures`, of a step that was repeated
    failures: int = 0


@dataclass(frozen=True)
class Trial:
    """One look at a value."""

    value: str
    verdict: ProbeVerdict
    source: TrialSource = "run"
    runs: int = 1  # with `failures`, of a step that was repeated
    failures: int = 0
    is_compile_error: bool = False
    is_sealed: bool = False  # it used neither the network nor the host's files, so when it ran does not matter

    @property
    def is_own(self) -> bool:
        return self.source in ("run", "early")


@dataclass(frozen=True)
class Revert:
    """A commit that may undo an earlier change, mostly as it edits that one's lines."""

    value: str
    restores: bool  # it puts some back as they were, and does not only rewrite them
    is_whole: bool  # nothing of the change is left after it
    stretch: tuple[str, ...] = ()  # if it has none of those lines: the commits in which something else may mend it


@dataclass(frozen=True)
class Undone:
    """A change that was first seen at `new`, and was gone again at `gone`."""

    new: str
    gone: str


@dataclass(frozen=True)
class Question:
    """The next value to try."""

    value: str
    left: int  # how many candidates there still are
    probes_left: int
    more_runs: int = 0  # how often to run again a value that has passed
    expected: ProbeVerdict | None = None  # its verdict, where one is much likelier than the other


@dataclass(frozen=True)
class Answer:
    """Where the search ends. `found` has one candidate, seen to differ from `old`. A `range` has several."""

    verdict: Literal["found", "range", "not-reproduced"]
    kind: Kind
    old: str | None = None  # with `new`, the values on each side of the change
    new: str | None = None
    candidates: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()  # the values whose verdicts fix it; for `not-reproduced`, the end that disagreed
    confidence: float | None = None
    doubts: tuple[str, ...] = ()  # values whose verdicts, if wrong, would hide a better answer
    undone: tuple[Undone, ...] = ()  # earlier changes of the same kind
    vain_revert: str | None = None  # it restored the change's lines, and no value since was seen to lack the change
