"""The cells of a matrix as points on its axes. A set of cells is a number, with one bit for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import accumulate
from operator import or_

from orchestrator.store.explorations import Scale

Cells = int
Box = tuple[frozenset[int], ...]  # for each axis, the positions of some of its values


def members(cells: Cells) -> Iterator[int]:
    """The numbers of these cells, in order."""
    while cells:
        lowest = cells & -cells
        yield lowest.bit_length() - 1
        cells ^= lowest


def union(sets: Iterable[Cells]) -> Cells:
    return reduce(or_, sets, 0)


class Space:
    """Numbered cells, and the axes that vary among them. An axis is known by its position in `scales`."""

    def __init__(self, scales: Sequence[Scale], cells: Sequence[Mapping[str, str]]) -> None:
        self.scales = [scale for scale in scales if len(scale.values) > 1]
        self.all = (1 << len(cells)) - 1
        positions = [(scale.axis, {value: n for n, value in enumerate(scale.values)}) for scale in self.scales]
        self.points = [tuple(of[cell.get(axis)] for axis, of in positions) for cell in cells]
        # By axis and value. A value that is no version has none above or below it.
        self.equal = [[0] * len(scale.values) for scale in self.scales]
        for number, point in enumerate(self.points):
            for axis, value in enumerate(point):
                self.equal[axis][value] |= 1 << number
        self.up_to, self.from_on = [], []
        for scale, equal in zip(self.scales, self.equal, strict=True):
            versions, others = equal[: len(scale.versions)], equal[len(scale.versions) :]
            self.up_to.append([*accumulate(versions, or_), *others])
            self.from_on.append([*list(accumulate(reversed(versions), or_))[::-1], *others])
        self.having = cache(self._having)

    def inside(self, box: Box) -> Cells:
        cells = self.all
        for axis, values in enumerate(box):
            cells &= self.having(axis, values)
        return cells

    def values(self, axis: int, cells: Cells) -> frozenset[int]:
        return frozenset(value for value, equal in enumerate(self.equal[axis]) if equal & cells)

    def hull(self, cells: Cells) -> Box:
        """The smallest box that has these cells, and no gap between its versions."""
        return tuple(self.without_gaps(axis, self.values(axis, cells)) for axis in range(len(self.scales)))

    def stretched(self, box: Box, cell: int) -> Box:
        """The hull of a box and one more cell."""
        pairs = enumerate(zip(box, self.points[cell], strict=True))
        return tuple(had if value in had else self.without_gaps(axis, had | {value}) for axis, (had, value) in pairs)

    def behind(self, box: Box, cell: int) -> Cells:
        """The cells to which a box cannot be stretched without taking in this one."""
        cells = self.all
        for axis, (values, value) in enumerate(zip(box, self.points[cell], strict=True)):
            if value not in values:
                oldest = min(values)
                if oldest >= len(self.scales[axis].versions):
                    cells &= self.equal[axis][value]
                else:
                    cells &= (self.from_on if value > oldest else self.up_to)[axis][value]
        return cells

    def without_gaps(self, axis: int, values: frozenset[int]) -> frozenset[int]:
        count = len(self.scales[axis].versions)
        versions = [value for value in values if value < count]
        return values.union(range(min(versions), max(versions))) if versions else values

    def _having(self, axis: int, values: frozenset[int]) -> Cells:
        return union(self.equal[axis][value] for value in values)
