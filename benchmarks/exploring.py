"""How many builds `explore` needs, and whether it infers rightly. The search is real, and the builds simulated."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.execution.plan import plan
from orchestrator.exploration.scales import scales_of
from orchestrator.exploration.search import PASS, Picture, Result, Search
from orchestrator.exploration.space import Cells, Space, union
from orchestrator.matrix.load import load_matrix

MATRIX = """\
matrix:
  torch: [">=2.1,<=2.9"]
  cuda: [12.1, 12.2, 12.4, 12.6, 12.8, 12.9, 13.0]
  gcc: [10, 11, 12, 13, 14]
  python: [3.10, 3.11, 3.12, 3.13]
build: make
"""
KINDS = ("from", "up to", "value", "window")


@dataclass(frozen=True)
class Fault:
    """The cells that have a fault, and how they fail."""

    cells: Cells
    result: Result
    kinds: tuple[str, ...]  # one for each of its axes

    @property
    def is_narrow(self) -> bool:
        """Whether it needs three axes, and stops short of both ends of one. Only `--thorough` is sure to find those."""
        return len(self.kinds) == 3 and not {"value", "window"}.isdisjoint(self.kinds)


@dataclass(frozen=True)
class Trial:
    """How one search went."""

    builds: int
    wrong: int  # inferred cells with another status
    misnamed: int  # inferred cells that do fail, but with another of the errors
    unknown: int


def possible_cells(folder: Path, text: str = MATRIX) -> Space:
    (file := folder / "explored.yaml").write_text(text)
    jobs = [job for job in plan(load_matrix(file)) if not job.skip]
    return Space(scales_of(jobs), [job.cell.axes for job in jobs])


def draw(space: Space, chance: random.Random, name: str, *, narrow: bool) -> Fault:
    """A fault on one, two or three axes, with any of `KINDS` on each. Those that no cell has are drawn again."""
    size = 3 if narrow else chance.randint(1, 3)
    while True:
        cells, kinds = space.all, tuple(chance.choices(KINDS, k=size))
        for axis, kind in zip(chance.sample(range(len(space.scales)), size), kinds, strict=True):
            count = len(space.scales[axis].values)
            cells &= space.having(axis, frozenset(_values(kind, count, chance)))
        fault = Fault(cells, Result("fail", chance.choice(("build", "check", "smoke")), name), kinds)
        if cells and fault.is_narrow == narrow:
            return fault


def _values(kind: str, count: int, chance: random.Random) -> Sequence[int]:
    if kind == "window":
        first, last = sorted(chance.sample(range(1, count - 1), 2))
        return range(first, last + 1)
    if kind == "value":
        return [chance.randrange(count)]
    edge = chance.randrange(1, count)
    return range(edge, count) if kind == "from" else range(edge)


def simulate(search: Search, faults: Sequence[Fault], slots: int = 1) -> Trial:
    """Where a cell has several faults, it shows that of the earliest stage, and then the first that is listed."""
    truth: dict[Result, Cells] = {}
    left = search.space.all
    for fault in sorted(faults, key=lambda each: each.result.progress):
        truth[fault.result] = truth.get(fault.result, 0) | fault.cells & left
        left &= ~fault.cells
    truth[PASS] = left
    seen: dict[int, Result] = {}
    while batch := search.next_cells(seen, slots):
        seen |= {cell: result for cell in batch for result, cells in truth.items() if cells >> cell & 1}
    picture = Picture(search, seen)
    mistaken = union(cells & ~truth.get(result, 0) for result, cells in picture.inferred.items())
    wrong = mistaken & (left | picture.inferred.get(PASS, 0))
    return Trial(len(seen), wrong.bit_count(), (mistaken & ~wrong).bit_count(), picture.unknown.bit_count())
