"""`include` entries that GitHub Actions would merge into other cells. Here an entry only ever adds cells."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from orchestrator.matrix.document import Document
from orchestrator.matrix.expansion import Grid, combinations
from orchestrator.matrix.identity import make_cell
from orchestrator.matrix.model import Axes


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
