"""How many builds `explore` needs, and whether it infers rightly. The search is real, and the builds simulated."""

import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.bench import Bench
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
_LARGE = f"""\
matrix:
  a: {list(range(25))}
  b: {list(range(20))}
  c: {list(range(10))}
  d: [w, x, y, z]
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


def measure(bench: Bench) -> None:
    space = possible_cells(bench.folder())
    usual, thorough, seeds = Search(space), Search(space, thorough=True), 20 if bench.small else 1000
    work = f"explore, {len(space.points)} cells"
    bench.table.add(f"{work}, no fault", "builds", simulate(usual, []).builds, "")
    _trials(bench, f"{work}, 1 fault", usual, seeds, at_most=80)
    _trials(bench, f"{work}, 2 faults", usual, seeds, faults=2)
    _trials(bench, f"{work}, 3 faults", usual, seeds, faults=3)
    _trials(bench, f"{work}, 3 faults with one error", usual, seeds // 5, faults=3, alike=True)
    _trials(bench, f"{work}, 1 narrow fault", usual, seeds, narrow=True)
    _trials(bench, f"{work}, 1 fault, 8 cells at once", usual, seeds // 5, slots=8)
    _trials(bench, f"{work}, 1 narrow fault, --thorough", thorough, seeds // 20, narrow=True)

    started = time.process_time()
    large = Search(possible_cells(bench.folder(), _LARGE if not bench.small else MATRIX))
    trial = simulate(large, [draw(large.space, random.Random(each), str(each), narrow=False) for each in range(3)])
    work = f"explore, {len(large.space.points):,} cells, 3 faults"
    bench.table.add(work, "builds", trial.builds, "")
    bench.table.add(work, "wrong inferred cells", trial.wrong, "", at_most=0)
    bench.table.add(work, "CPU time of the plan and the search", time.process_time() - started)


def _trials(
    bench: Bench,
    work: str,
    search: Search,
    seeds: int,
    faults: int = 1,
    slots: int = 1,
    narrow: bool = False,
    alike: bool = False,
    **most: int,
) -> None:
    trials = []
    for chance in map(random.Random, range(seeds)):
        drawn = [draw(search.space, chance, str(each), narrow=narrow) for each in range(faults)]
        drawn = [replace(each, result=drawn[0].result) for each in drawn] if alike else drawn
        trials.append(simulate(search, drawn, slots))
    work, builds = f"{work}, {seeds:,} seeds", [each.builds for each in trials]
    bench.table.add(work, "median builds", statistics.median(builds), "", **most)
    bench.table.add(work, "most builds", max(builds), "")
    inexact = sum(bool(each.wrong or each.unknown) for each in trials)
    bench.table.add(work, "searches with a wrong or unknown cell", inexact, "", **dict.fromkeys(most, 0))
    bench.table.add(work, "searches that name another of a cell's errors", sum(bool(t.misnamed) for t in trials), "")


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
