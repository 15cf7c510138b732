"""Which cells a matrix has: the product of its axes, with `exclude`, `include` and `--only` applied."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, filterfalse, product
from math import prod
from pathlib import Path

from orchestrator.matrix.axes import Listed
from orchestrator.matrix.messages import fault, quoted
from orchestrator.matrix.model import MAX_CELL_CHARACTERS, MAX_CELLS, Axes, Cell, Condition, make_cell, matches
from orchestrator.matrix.schema import AxesSchema
from orchestrator.matrix.yaml_file import Document, KeyPath

OPTION = "--only"
_COMPARED = re.compile(r"([\w-]+)((?:[<>]|[!~]=).*)")  # cuda>=12.6, for cuda=>=12.6


@dataclass(frozen=True)
class Grid:
    """The product of `axes`, less `excludes`, plus the product of each include."""

    axes: Condition | None  # None where there are only includes
    excludes: tuple[Condition, ...]
    includes: tuple[Condition, ...]

    def kept(self) -> Iterable[Axes]:
        """The product of `axes`, less `excludes`."""
        return () if self.axes is None else filterfalse(_matcher(self.excludes), _combinations(self.axes))

    def expand(self, order: Sequence[str]) -> list[Axes]:
        """Each distinct combination, with its axes in the given order."""
        distinct: dict[tuple[str | None, ...], Axes] = {}
        for axes in chain(self.kept(), *map(_combinations, self.includes)):
            distinct.setdefault(tuple(map(axes.get, order)), {name: axes[name] for name in order if name in axes})
        return list(distinct.values())


def parse_only(options: Sequence[str], listed: Listed) -> Condition:
    """The values that `--only` wants, in every listed spelling."""
    wanted: dict[str, dict[str, None]] = {}
    for option in options:
        compared = _COMPARED.fullmatch(option)
        axis, equals, value = (compared[1], "=", compared[2]) if compared else option.partition("=")
        if not (axis and equals):
            raise fault(OPTION, f"{quoted(option)} is not AXIS=VALUE. Write it like {OPTION} cuda=12.4.")
        if problem := listed.axis_problem(axis) or listed.value_problem(axis, value):
            is_list = "," in value and not listed.ranges.is_range(axis, value)
            raise fault(OPTION, problem + (f" Repeat {OPTION} for each value." if is_list else ""))
        wanted.setdefault(axis, {})[value] = None
    return {axis: listed.meant(axis, values) for axis, values in wanted.items()}


def read_grid(document: Document, section: AxesSchema, listed: Listed, replaced: Condition) -> Grid:
    """The grid of the `matrix` key, in which every combination takes the `replaced` axes from their values."""
    excludes = []
    for index, entry in enumerate(section.exclude):
        keys = ("matrix", "exclude", index)
        excludes.append(read_condition(document, keys, entry, listed))
        for axis, values in entry.items():
            for position, value in enumerate(values):
                if problem := listed.value_problem(axis, value):
                    raise document.fault((*keys, axis, position), problem)
    crossed = section.model_extra or {}
    axes, *includes = (listed.first_spellings({**block, **replaced}) for block in (crossed, *section.include))
    has_product = crossed or not includes
    blocks = [axes, *includes] if has_product else includes
    if (size := sum(prod(map(len, block.values())) for block in blocks)) > MAX_CELLS:
        raise document.fault(
            ("matrix",),
            f"the matrix has {size:,} cells, over the limit of {MAX_CELLS:,}. List fewer values, or split it.",
        )
    return Grid(axes if has_product else None, tuple(excludes), tuple(includes))


def read_condition(document: Document, keys: KeyPath, entry: Mapping[str, list[str]], listed: Listed) -> Condition:
    """An entry of `exclude` or a `when`, with every listed spelling of its values."""
    for axis, values in entry.items():
        if problem := listed.axis_problem(axis) or listed.numbering_problem(axis, values):
            raise document.fault((*keys, axis), problem)
        for position, value in enumerate(values):
            if problem := listed.ranges.problem(axis, value):
                raise document.fault((*keys, axis, position), problem)
    return {axis: listed.meant(axis, values) for axis, values in entry.items()}


def select_cells(document: Document, grid: Grid, axis_names: Sequence[str], wanted: Condition) -> tuple[Cell, ...]:
    """The cells of the grid that `--only` wants."""
    expanded = grid.expand(axis_names)
    if not expanded:
        raise document.fault(("matrix", "exclude"), "'exclude' leaves no cells. Remove an entry, or make one narrower.")
    if sum(sum(map(len, axes.values())) for axes in expanded) > MAX_CELL_CHARACTERS:
        raise document.fault(
            ("matrix",),
            f"the cells' values add up to over the limit of {MAX_CELL_CHARACTERS:,} characters. "
            "Move long texts to 'files'.",
        )
    chosen = tuple(make_cell(axes) for axes in expanded if matches(wanted, axes))
    if not chosen:
        asked = " and ".join(f"{axis} {' or '.join(map(quoted, values))}" for axis, values in wanted.items())
        raise fault(OPTION, f"no cell has {asked}. Drop an {OPTION}, or look at the matrix's 'exclude' and 'include'.")
    return chosen


def doubtful_includes(document: Document, grid: Grid) -> Iterator[tuple[str, str]]:
    """A cell's id and a warning, for each `include` that GitHub Actions would merge into other cells."""
    if grid.axes is None or not grid.includes:
        return
    kept = list(grid.kept())

    @cache
    def values_in_use(names: tuple[str, ...]) -> set[tuple[str, ...]]:
        return {tuple(axes[name] for name in names) for axes in kept}

    for index, entry in enumerate(grid.includes):
        if entry.keys() == grid.axes.keys():  # a whole cell, which means the same in both
            continue
        shared = tuple(axis for axis in grid.axes if axis in entry)
        warning = (
            f"{Path(document.where(('matrix', 'include', index))).name}: this 'include' entry adds a cell of its own. "
            "Unlike in GitHub Actions, it does not extend the cells that it matches. To pair values, "
            "write every cell in full under 'include', and list no axes beside it."
        )
        for axes in _combinations(entry):
            if tuple(axes[name] for name in shared) in values_in_use(shared):
                yield make_cell(axes).id, warning


def _combinations(block: Condition) -> Iterator[Axes]:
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
