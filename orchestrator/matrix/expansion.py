"""From lists of values to their combinations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, filterfalse, product
from math import prod
from pathlib import Path

from orchestrator.matrix.model import Axes, Condition, make_cell
from orchestrator.matrix.yaml_file import Document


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


# MERGED `include` entries that GitHub Actions would merge into other cells. Here an entry only ever adds cells.
def doubtful_includes(document: Document, grid: Grid) -> Iterator[tuple[str, str]]:
    """The id of each cell that such an entry adds, and a warning."""
    if grid.axes is None or not grid.includes:
        return
    crossed, kept = list(grid.axes), list(grid.kept())

    @cache
    def values_in_use(names: tuple[str, ...]) -> set[tuple[str, ...]]:
        return {_values(axes, names) for axes in kept}

    for index, entry in enumerate(grid.includes):
        if entry.keys() == grid.axes.keys():  # a whole cell, which means the same in both
            continue
        shared = tuple(axis for axis in crossed if axis in entry)
        warning = (
            f"{Path(document.where(('matrix', 'include', index))).name}: this 'include' entry adds a cell of its own. "
            "Unlike in GitHub Actions, it does not extend the cells that it matches. To pair values, "
            "write every cell in full under 'include', and list no axes beside it."
        )
        for axes in combinations(entry):
            if _values(axes, shared) in values_in_use(shared):
                yield make_cell(axes).id, warning


def _values(axes: Axes, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(axes[name] for name in names)
