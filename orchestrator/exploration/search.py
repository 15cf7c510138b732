"""Which cells to run next, and what follows for the others. Both are pure functions of the results so far.

A cell is inferred to work only if the cells that worked clear it of every shape of fault that is looked for
(shapes.py). So the inference holds however many such faults there are, and whichever hides which. A cell is inferred to
fail only between cells that failed in one way, with none among them that got further.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

from orchestrator.exploration import shapes
from orchestrator.exploration.shapes import Shape, Shapes
from orchestrator.exploration.space import Box, Cells, Space, members, union

_STAGES = ("source", "environment", "build", "check", "smoke")
_SPOT_CHECKS = 3  # cells drawn at random, where the search cannot afford every pair of values
_CELLS_FOR_A_SPOT_CHECK = 25
_MAX_EXTRAS = 200
_MAX_GROUPS = 200  # of one shape, that are weighed for one choice


@dataclass(frozen=True, order=True)
class Result:
    """What a cell came to. Cells that failed in the same way have equal results."""

    status: Literal["pass", "built", "fail", "no verdict"]
    stage: str = ""
    signature: str = ""

    @cached_property
    def progress(self) -> int:
        """How many stages it got past. One with no verdict says nothing, even of the first."""
        if self.status == "fail":
            return _STAGES.index(self.stage)
        return {"pass": len(_STAGES), "built": _STAGES.index("smoke"), "no verdict": -1}[self.status]


PASS, BUILT, NO_VERDICT = Result("pass"), Result("built"), Result("no verdict")


class Search:
    """The search of one space. With `thorough`, it looks for every fault on up to three axes, whatever that costs.

    Each set of `suspects` is said to fail. None of its cells is inferred to work until one of them has been seen to.
    """

    def __init__(self, space: Space, *, thorough: bool = False, suspects: Sequence[Cells] = ()) -> None:
        self.space, self.suspects = space, suspects
        singles, pairs, triples = (shapes.values(space, axes) for axes in (1, 2, 3))
        taken = pairs if thorough or len(space.scales) < 2 else shapes.affordable(space, pairs)
        self.left_out = [pair for pair in pairs if pair not in taken]
        self.faults = Shapes([*singles, *shapes.ranges(space, 3), *taken, *(triples if thorough else ())])
        # Of working cells, among those that fail alike.
        self.gaps = self.faults if thorough else Shapes([*singles, *shapes.ranges(space, 2)])
        self._extras = Shapes([*self.left_out, *triples][:_MAX_EXTRAS])  # these only decide between equal cells
        self._shuffled = random.Random(0).sample(range(len(space.points)), len(space.points))
        count = min(_SPOT_CHECKS, len(space.points) // _CELLS_FOR_A_SPOT_CHECK) if self.left_out else 0
        self._spot_checks = self._shuffled[:count]

    def next_cells(self, seen: Mapping[int, Result], count: int = 1, cheap: Sequence[Cells] = ()) -> list[int]:
        """Up to `count` cells to run side by side, or none at the end. `cheap` cells are preferred, the first most."""
        chosen: list[int] = []
        assumed = dict(seen)
        while len(chosen) < count and (picture := Picture(self, assumed)).unknown:
            candidates, wanted = self._candidates(picture)
            candidates = _in_most(candidates, [*wanted, *cheap[:1]])
            for cells in cheap:
                candidates = candidates & cells or candidates
            candidates = _in_most(candidates, self._extras.wanted(picture.cells[picture.usual], candidates))
            chosen.append(cell := next(cell for cell in self._shuffled if candidates >> cell & 1))
            assumed[cell] = picture.likely(cell)
        return chosen or [cell for cell in self._spot_checks if cell not in seen][:count]

    def _candidates(self, picture: "Picture") -> tuple[Cells, list[Cells]]:
        """The cells that the most urgent question needs, and for each shape those that it wants."""
        wanted = self.faults.wanted(picture.cells[picture.usual], picture.outside & ~picture.seen)
        by_shape = list(zip(self.faults.shapes, wanted, strict=True))
        # The corners of what is left. Beside a failure, they follow its edges.
        if corners := [cells for shape, cells in by_shape if cells and not shape.is_exact]:
            return _in_most(union(corners), corners), wanted
        for region in picture.regions:
            if doubtful := region.fringe & picture.unknown:
                return doubtful, wanted
        # The rest tries to refute that answer: with a cell that works among those that fail, then the other way round.
        for region in picture.regions:
            if any(inside := region.shapes.wanted(region.cells, region.hull & picture.unknown)):
                return union(inside), inside
        return _scarcest(by_shape) or picture.unknown, wanted


@dataclass(frozen=True)
class Region:
    """Cells with one result, and the box around them, in which no cell got further."""

    result: Result
    cells: Cells
    box: Box
    hull: Cells  # all in the box
    fringe: Cells  # those outside, to which it may yet reach
    visible_fringe: Cells  # those of them where no other failure lies in between
    shapes: Shapes  # those that its cells must clear another of, for that one to be inferred


class Picture:
    """What some results say of a whole space."""

    def __init__(self, search: Search, seen: Mapping[int, Result]) -> None:
        self._search, self._space = search, search.space
        self.cells: dict[Result, Cells] = defaultdict(int)
        for cell, result in seen.items():
            self.cells[result] |= 1 << cell
        self.seen = union(self.cells.values())
        self.usual = PASS if PASS in self.cells else BUILT  # the result of a cell with no fault
        unusual = sorted(self.cells.keys() - {self.usual})
        self.regions = [region for result in unusual for region in self._regions_of(result)]
        self.outside = self._space.all & ~union(region.hull for region in self.regions)

        # The cells that each result holds for, by all that is known. Some may have been run, with no verdict.
        self.implied: dict[Result, Cells] = defaultdict(int)
        beyond = self.outside & ~union(region.fringe for region in self.regions)
        self.implied[self.usual] = search.faults.all_cleared_by(self.cells[self.usual], beyond)
        for region in self.regions:
            undisputed = region.hull & ~union(self._disputed(region, other) for other in self.regions)
            self.implied[region.result] |= region.shapes.all_cleared_by(region.cells, undisputed)
        for works in self.cells.keys() & {PASS, BUILT}:
            self.implied[works] &= ~union(cells for cells in search.suspects if not cells & self.cells[works])
        self.unknown = self._space.all & ~self.seen & ~union(self.implied.values())

    @cached_property
    def inferred(self) -> dict[Result, Cells]:
        """The cells that were not run, by the verdict that they would get."""
        verdicts = {result: cells for result, cells in self.implied.items() if result.status != "no verdict"}
        return {result: cells & ~self.seen for result, cells in verdicts.items()}

    def likely(self, cell: int) -> Result:
        return next((region.result for region in self.regions if region.hull >> cell & 1), self.usual)

    def _regions_of(self, result: Result) -> Iterator[Region]:
        space, own = self._space, self.cells[result]
        others = {other: cells for other, cells in self.cells.items() if other != result and other.progress >= 0}
        further = union(
            cells for other, cells in others.items() if other.progress > result.progress or other == self.usual
        )
        boxes = self._boxes(own, further)
        for box in boxes:
            hull, fringe, visible = space.inside(box), 0, 0
            if result.status != "no verdict":  # where that ends is not worth a build
                fringe = space.all & ~hull & ~union(space.behind(box, cell) for cell in members(further))
                between = union(others.values()) & ~further & ~hull
                visible = fringe & ~union(space.behind(box, cell) for cell in members(between))
            # One fault makes one box, and spares some cell. Several with one error can leave any gap between them.
            may_be_several = result.status == "fail" and (len(boxes) > 1 or hull == space.all)
            needed = self._search.faults if result == BUILT or may_be_several else self._search.gaps
            yield Region(result, own & hull, box, hull, fringe, visible, needed)

    def _boxes(self, cells: Cells, avoided: Cells) -> list[Box]:
        """Boxes that hold all of `cells` and none of `avoided`: one, unless the result has several causes."""
        space = self._space
        if not space.inside(whole := space.hull(cells)) & avoided:
            return [whole]
        boxes, left = [], cells
        while left:
            box = space.hull(left & -left)
            for cell in (*members(left), *members(cells & ~left)):
                if not space.inside(wider := space.stretched(box, cell)) & avoided:
                    box = wider
            boxes.append(box)
            left &= ~space.inside(box)
        return boxes

    def _disputed(self, region: Region, other: Region) -> Cells:
        """The cells in which the other's result may show in place of the region's."""
        if other.result == region.result or other.result.progress > region.result.progress:
            return 0
        shared = region.hull & other.hull
        is_in_front = shared & region.cells and not shared & other.cells
        return other.visible_fringe | (0 if is_in_front else shared)


def _scarcest(wanted: Sequence[tuple[Shape, Cells]]) -> Cells:
    """The cells of the values that fewest cells have. They also serve the shape that needs the most builds."""
    groups = [list(islice(shape.corners(cells), _MAX_GROUPS)) for shape, cells in wanted]
    *rest, longest = sorted(groups, key=len) or [[]]
    serving = union(longest)
    choices = [group & serving or group for each in rest for group in each] or longest
    fewest = min((group.bit_count() for group in choices), default=0)
    return union(group for group in choices if group.bit_count() == fewest)


def _in_most(candidates: Cells, sets: Sequence[Cells]) -> Cells:
    """The candidates that are in the most sets. All are counted at once: `digits` has the binary digits of the sums."""
    digits = [0] * len(sets).bit_length()
    for cells in sets:
        carry, place = cells & candidates, 0
        while carry:
            digits[place], carry = digits[place] ^ carry, digits[place] & carry
            place += 1
    for digit in reversed(digits):
        candidates = candidates & digit or candidates
    return candidates
