"""`--only AXIS=VALUE`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, filterfalse, product
from math import prod
from pathlib import Path

from orchestrator.matrix.axes import Listed
from orchestrator.matrix.messages import fault, quoted
from orchestrator.matrix.model import Axes, Condition, KnownFailure, make_cell, matches
from orchestrator.matrix.schema import FileSchema
from orchestrator.matrix.yaml_file import Document, KeyPath


# MERGED From lists of values to their combinations.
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


# MERGED `exclude` and `known_failures`: the parts of a file that pick out cells.
def read_excludes(document: Document, schema: FileSchema, listed: Listed) -> tuple[Condition, ...]:
    excludes = []
    for index, entry in enumerate(schema.matrix.exclude):
        route = ("matrix", "exclude", index)
        excludes.append(_condition(document, route, entry, listed))
        for axis, values in entry.items():
            for position, value in enumerate(values):
                if problem := listed.value_problem(axis, value):
                    raise document.fault((*route, axis, position), problem)
    return tuple(excludes)


def read_known_failures(document: Document, schema: FileSchema, listed: Listed) -> tuple[KnownFailure, ...]:
    known = []
    for index, entry in enumerate(schema.known_failures):
        route = ("known_failures", index)
        if entry.stage and not getattr(schema, entry.stage):
            raise document.fault(
                (*route, "stage"), f"there is no '{entry.stage}' step to fail. Add the step, or name another stage."
            )
        when = _condition(document, (*route, "when"), entry.when, listed)
        known.append(KnownFailure(when, entry.log_contains or None, entry.stage or None))
    return tuple(known)


def _condition(document: Document, route: KeyPath, entry: Mapping[str, list[str]], listed: Listed) -> Condition:
    for axis, values in entry.items():
        if problem := listed.axis_problem(axis) or listed.numbering_problem(axis, values):
            raise document.fault((*route, axis), problem)
    return {axis: listed.meant(axis, values) for axis, values in entry.items()}


OPTION = "--only"


def parse_only(options: Sequence[str], listed: Listed) -> Condition:
    wanted: dict[str, dict[str, None]] = {}
    for option in options:
        axis, equals, value = option.partition("=")
        if not (axis and equals):
            raise fault(OPTION, f"{quoted(option)} is not AXIS=VALUE. Write it like {OPTION} cuda=12.4.")
        if problem := listed.axis_problem(axis) or listed.value_problem(axis, value):
            raise fault(OPTION, problem + (f" Repeat {OPTION} for each value." if "," in value else ""))
        wanted.setdefault(axis, {})[value] = None
    return {axis: listed.meant(axis, values) for axis, values in wanted.items()}


def replacements(wanted: Condition, listed: Listed) -> Condition:
    """The axes for which an unlisted value is wanted, so that the wanted values stand in for the list."""
    return {axis: values for axis, values in wanted.items() if set(values) - listed.paths.get(axis, {}).keys()}


def select(combinations: Sequence[Axes], wanted: Condition) -> list[Axes]:
    chosen = [axes for axes in combinations if matches(wanted, axes)]
    if not chosen:
        asked = " and ".join(f"{axis} {' or '.join(map(quoted, values))}" for axis, values in wanted.items())
        raise fault(OPTION, f"no cell has {asked}. Drop an {OPTION}, or look at the matrix's 'exclude' and 'include'.")
    return chosen
