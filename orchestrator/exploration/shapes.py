"""The shapes that a fault may have, and the cells in which a fault of each shape has been ruled out.

A shape names some axes, and for each says "this value", "this value or newer" or "this value or older". Take the
shape "torch or newer, gcc or older", and a cell that works. No such fault can be in a cell with an older torch and a
newer GCC, as it would reach on to the one that works. So that cell *clears* these others of that shape.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import combinations, islice, product

from orchestrator.exploration.space import Cells, Space, members, union

_MAX_BUILDS = 150  # for one shape
_MIN_SAVING = 3  # a shape is left out if it alone needs one cell in so many
_MAX_AXES_FOR_TRIPLES = 16
_REMEMBERED = 64


class Reach(Enum):
    """How far a fault goes along one axis."""

    VALUE = "="
    NEWER = ">="
    OLDER = "<="


class Shape:
    """Some axes, each with its `Reach`."""

    def __init__(self, space: Space, reaches: Sequence[tuple[int, Reach]]) -> None:
        self._space, self._reaches = space, reaches
        sides = {Reach.VALUE: space.equal, Reach.NEWER: space.up_to, Reach.OLDER: space.from_on}
        self._cleared = [(axis, sides[reach][axis]) for axis, reach in reaches]
        self.axes = tuple(space.scales[axis].axis for axis, _ in reaches)
        self.is_exact = all(reach is Reach.VALUE for _, reach in reaches)
        self._ends_first = [
            space.equal[axis][:: -1 if reach is Reach.NEWER else 1]
            for axis, reach in reaches
            if reach is not Reach.VALUE
        ]

    def cleared_by(self, cell: int) -> Cells:
        cells, point = self._space.all, self._space.points[cell]
        for axis, by_value in self._cleared:
            cells &= by_value[point[axis]]
        return cells

    def corners(self, cells: Cells) -> Iterator[Cells]:
        """The groups of these cells that none outside the group clears. One of each must be run, and that is enough."""
        space = self._space
        while cells:
            furthest = cells
            for values in self._ends_first:
                furthest = next(found for equal in values if (found := equal & furthest))
            cell, alike = furthest.bit_length() - 1, cells
            for axis, _ in self._reaches:
                alike &= space.equal[axis][space.points[cell][axis]]
            yield alike
            cells &= ~self.cleared_by(cell)

    def needs_more_than(self, builds: int) -> bool:
        return any(islice(self.corners(self._space.all), builds, None))


class Shapes:
    """Several shapes. It remembers what recent sets of cells cleared, as the next is mostly one of them with more."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes
        self._recent: deque[tuple[Cells, list[Cells]]] = deque(maxlen=_REMEMBERED)

    def cleared_by(self, cells: Cells) -> list[Cells]:
        """For each shape, all that these cells clear."""
        usable = (each for each in self._recent if each[0] | cells == cells)
        done, cleared = max(usable, key=lambda each: each[0].bit_count(), default=(0, [0] * len(self.shapes)))
        if done != cells:
            for cell in members(cells ^ done):
                cleared = [had | shape.cleared_by(cell) for had, shape in zip(cleared, self.shapes, strict=True)]
            self._recent.append((cells, cleared))
        return cleared

    def all_cleared_by(self, cells: Cells, among: Cells) -> Cells:
        """Those of `among` that are cleared of every shape."""
        for cleared in self.cleared_by(cells):
            among &= cleared
        return among if cells else 0

    def wanted(self, cells: Cells, among: Cells) -> list[Cells]:
        """For each shape, those of `among` that are best run next, given that `cells` have been."""
        left = zip(self.shapes, (among & ~cleared for cleared in self.cleared_by(cells)), strict=True)
        return [rest if shape.is_exact else union(shape.corners(rest)) for shape, rest in left]


def values(space: Space, axes: int) -> list[Shape]:
    """The shapes of faults that need one value on each of so many axes. They cover any range on those axes too."""
    chosen = combinations(range(len(space.scales)), min(axes, len(space.scales)))
    return [Shape(space, [(axis, Reach.VALUE) for axis in each]) for each in chosen]


def ranges(space: Space, axes: int) -> list[Shape]:
    """The shapes of faults that go from some version on, or up to one, on each of so many axes.

    An axis with no order can have only a value. If it has more than two, a shape has at most one such axis.
    """
    scales, shapes = space.scales, []
    axes = min(axes, len(scales), 3 if len(scales) <= _MAX_AXES_FOR_TRIPLES else 2)
    reaches = [(Reach.NEWER, Reach.OLDER) if len(scale.versions) > 2 else (Reach.VALUE,) for scale in scales]
    unordered = {axis for axis, scale in enumerate(scales) if len(scale.others) > 2 and not scale.versions}
    for size in range(2, axes + 1):
        for chosen in combinations(range(len(scales)), size):
            is_implied = size < axes and len(set(range(len(scales))) - unordered - set(chosen)) > 0
            if len(unordered.intersection(chosen)) <= 1 and not is_implied:
                each_way = product(*(reaches[axis] for axis in chosen))
                shapes += [Shape(space, list(zip(chosen, way, strict=True))) for way in each_way]
    return shapes


def affordable(space: Space, shapes: Sequence[Shape]) -> list[Shape]:
    """Those that leave most of the matrix unbuilt."""
    most = min(_MAX_BUILDS, (len(space.points) - 1) // _MIN_SAVING)
    return [shape for shape in shapes if not shape.needs_more_than(most)]
