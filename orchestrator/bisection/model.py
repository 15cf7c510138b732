"""What the search is given, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

Verdict = Literal["good", "bad", "skip"]
Kind = Literal["break", "fix"]
Source = Literal["stored", "replay", "early", "run"]


@dataclass(frozen=True)
class Span:
    """The values between two ends. `base` is the newest that both descend from, and is usually one of them.

    `parents` has every value that is newer than `base`.
    """

    good: str
    bad: str
    base: str
    parents: Mapping[str, tuple[str, ...]]

    @classmethod
    def along(cls, values: Sequence[str], good: str, bad: str) -> "Span":
        """`values` are in order, oldest first."""
        first, last = sorted((values.index(good), values.index(bad)))
        return cls(good, bad, values[first], {new: (old,) for old, new in pairwise(values[first : last + 1])})


@dataclass(frozen=True)
class Observation:
    """`runs` and `failures` count a step that was repeated."""

    verdict: Verdict
    runs: int = 1
    failures: int = 0


@dataclass(frozen=True)
class Trial:
    """One look at a value. `runs` and `failures` count a step that was repeated in it.

    A `stored` result and a `replay` only guide the search. An `early` run is the bisect's own, as a `run` is, but
    began out of turn, or before the environment changed.
    """

    value: str
    verdict: Verdict
    source: Source = "run"
    runs: int = 1
    failures: int = 0
    is_compile_error: bool = False

    @property
    def is_own(self) -> bool:
        return self.source in ("run", "early")


@dataclass(frozen=True)
class Revert:
    """A commit that edits the lines of an earlier change. It `restores` some as they were, or only rewrites them.

    After one that `is_whole`, nothing of the change is left.
    """

    value: str
    restores: bool
    is_whole: bool


@dataclass(frozen=True)
class Undone:
    """A change that was first seen at `new`, and was gone again at `gone`."""

    new: str
    gone: str


@dataclass(frozen=True)
class Question:
    """The next value to try, among `left` candidates. `more_runs` asks for one that has passed to be run again."""

    value: str
    left: int
    probes_left: int
    more_runs: int = 0


@dataclass(frozen=True)
class Answer:
    """`found` has one candidate, seen to differ from `old`. A `range` has several, and lies between `old` and `new`.

    `rests_on` are the values whose verdicts fix it. With `not-reproduced`, that is the end that disagreed.
    `doubts` are values whose verdicts, if wrong, would hide a better answer. `undone` are earlier changes of the same
    kind. `vain_revert` restored the change's lines, and no value since was seen to lack the change.
    """

    verdict: Literal["found", "range", "not-reproduced"]
    kind: Kind
    old: str | None = None
    new: str | None = None
    candidates: tuple[str, ...] = ()
    rests_on: tuple[str, ...] = ()
    confidence: float | None = None
    doubts: tuple[str, ...] = ()
    undone: tuple[Undone, ...] = ()
    vain_revert: str | None = None
