"""From lists of values to their combinations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, filterfalse, product
from math import prod

from orchestrator.matrix.model import Axes, Condition


@dataclass(frozen=True)
class Grid:
    """The product of `axes`, less `excludes`, plus that of each include. With includes alone, `axes` is None."""

    axes: Condition | None
    excludes: tuple[Condition, ...]
    includes: tuple[Condition, ...]

    def size(self) -> int:
        """How many combinations `expand` has to look at."""
        blocks = self.includes if self.axes is None else (self.axes, *self.includes)
        return sum(prod(map(len, block.values())) for block in blocks)

    def replacing(self, axis: str, values: tuple[str, ...]) -> "Grid":
        """The grid in which every combination takes this axis from these values."""
        return replace(
            self,
            axes=None if self.axes is None else {**self.axes, axis: values},
            includes=tuple({**block, axis: values} for block in self.includes),
        )

    def kept(self) -> Iterable[Axes]:
        """The product of `axes`, less `excludes`."""
        return () if self.axes is None else filterfalse(_matcher(self.excludes), combinations(self.axes))

    def expand(self, order: Sequence[str]) -> list[Axes]:
        """Each distinct combination, with its axes in the given order."""
        distinct: dict[tuple[str | None, ...], Axes] = {}
        for axes in chain(self.kept(), *map(combinations, self.includes)):
            distinct.setdefault(tuple(map(axes.get, order)), {name: axes[name] for name in order if name in axes})
        return list(distinct.values())


def combinations(block: Condition) -> Iterator[Axes]:
    return (dict(zip(block, values, strict=True)) for values in product(*block.values()))


def _matcher(conditions: Sequence[Condition]) -> Callable[[Axes], bool]:
    """A test for "matches any condition". Each condition is one bit, so a cell meets them all in a single pass."""
    naming: dict[str, int] = defaultdict(int)
    accepting: dict[tuple[str, str | None], int] = defaultdict(int)
    for index, condition in enumerate(conditions):
        for axis, values in condition.items():
            naming[axis] |= 1 << index
            for value in values:
                accepting[axis, value] |= 1 << index
    every = (1 << len(conditions)) - 1
    indifferent = {axis: every ^ bits for axis, bits in naming.items()}

    def matches_any(axes: Axes) -> bool:
        alive = every
        for axis, bits in indifferent.items():
            alive &= bits | accepting.get((axis, axes.get(axis)), 0)
        return alive != 0

    return matches_any
