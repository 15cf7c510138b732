"""The smallest conditions on the axes that separate each kind of failure from the cells that got further."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import itemgetter
from typing import NamedTuple, Protocol

from orchestrator.axes.registry import AXES
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category

_MAX_AXES = 3
_STAGES = ("source", "environment", "build", "check", "smoke")

_COMPILERS = ("clang", "gcc")
_COMPILER = "host compiler"  # stands beside the axes, none of which has a space in its name

_Values = tuple[tuple[str, ...], ...]
_When = dict[str, tuple[str, ...]]


class JudgedCell(Protocol):
    """What a finding needs to know of a cell's outcome."""

    @property
    def id(self) -> str: ...
    @property
    def axes(self) -> Mapping[str, str]: ...
    @property
    def status(self) -> str: ...
    @property
    def stage(self) -> str | None: ...
    @property
    def diagnosis(self) -> Diagnosis | None: ...
    @property
    def versions(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class Observed:
    """A cell, as the search for conditions sees it."""

    id: str
    axes: Mapping[str, str]
    status: str
    stage: str | None
    diagnosis: Diagnosis | None
    position: int = 0  # in the matrix
    compiler: str | None = None  # the host compiler that was found in it, such as "gcc 13.3.0"


@dataclass(frozen=True)
class Finding:
    """When one kind of failure happens: each combination of the values in `when` failed so, and none got further."""

    when: Mapping[str, tuple[str, ...]]
    category: Category
    # All with this failure that meet `when`, so two findings can share a cell.
    cells: tuple[str, ...]
    # For each axis of `when`, the closest cell that got further and differs from a failed one on that axis alone.
    nearest: tuple["Neighbour", ...] = ()
    # The cells that meet `when` and do not show this kind of failure: they got no verdict, or failed in another way.
    unconfirmed: tuple[str, ...] = ()
    # Conditions on other axes that fit the cells as well as `when` does.
    alternatives: tuple[Mapping[str, tuple[str, ...]], ...] = ()
    # The compilers of `cells`, where no axis names them and they would explain the failure too.
    compilers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Neighbour:
    """The ids of two cells that differ on `axis` alone."""

    axis: str
    fails: str
    works: str


class _Condition(NamedTuple):
    """Values of some axes, with the failed cells that have them, by their index."""

    when: _When
    covered: frozenset[int]


def observe(results: Sequence[JudgedCell], planned: Mapping[str, Mapping[str, str]] | None = None) -> list[Observed]:
    """The cells that have a result, then those of `planned` (axes by id) that were never run."""
    cells = [
        Observed(each.id, each.axes, each.status, each.stage, each.diagnosis, position, compiler_of(each))
        for position, each in enumerate(results)
    ]
    ended = {each.id for each in results}
    return cells + [Observed(name, axes, "", None, None) for name, axes in (planned or {}).items() if name not in ended]


def compiler_of(cell: JudgedCell) -> str | None:
    """The host compiler that was found in a cell, with its version."""
    return next((f"{name} {cell.versions[name]}" for name in _COMPILERS if name in cell.versions), None)


def names_its_compiler(axes: Mapping[str, str]) -> bool:
    return any(name in axes for name in _COMPILERS)


def find(cells: Sequence[Observed]) -> list[Finding]:
    """The findings of a run. Neither they nor their order depend on the order of the axes."""
    kinds: dict[tuple[str, str], list[Observed]] = defaultdict(list)
    for cell in cells:
        if cell.status == "fail" and cell.stage in _STAGES:
            kinds[cell.stage, cell.diagnosis.signature if cell.diagnosis else ""].append(cell)
    if not kinds:
        return []
    everyone = _CellSet(cells)
    survivors = {
        stage: _CellSet([cell for cell in cells if passed_stage(cell.status, cell.stage, stage)])
        for stage in {stage for stage, _ in kinds}
    }
    findings = []
    for (stage, _), failed in kinds.items():
        for condition in _explain(failed, survivors[stage]):
            covered = [failed[index] for index in sorted(condition.covered)]
            rank = (min(sorted(cell.axes.items()) for cell in covered), list(condition.when.items()))
            findings.append((rank, _finding(condition.when, covered, survivors[stage], everyone)))
    return [finding for _, finding in sorted(findings, key=itemgetter(0))]


def passed_stage(status: str, stopped_at: str | None, stage: str | None) -> bool:
    """Whether a cell got past a stage. An `error` and a `skip` got past none."""
    reached = {"built": "smoke", "fail": stopped_at}.get(status)
    if reached in _STAGES and stage in _STAGES:
        return _STAGES.index(reached) > _STAGES.index(stage)
    return status == "pass"


def in_fixed_order(axes: Iterable[str]) -> list[str]:
    """The axes that cudamatrix knows, then the user's own by the alphabet."""
    names = set(axes)
    return [name for name in AXES if name in names] + sorted(names.difference(AXES))


def _finding(when: _When, failed: Sequence[Observed], survivors: "_CellSet", everyone: "_CellSet") -> Finding:
    category = _category(failed[0])
    unconfirmed = [cell for cell in everyone.meeting(when) if cell.status != "fail" or _category(cell) != category]
    rivals = [rival for rival in _separating(failed, survivors, len(when)) if rival.keys() != when.keys()]
    return Finding(
        when,
        category,
        cells=tuple(cell.id for cell in failed),
        nearest=survivors.nearest(failed, when),
        unconfirmed=tuple(cell.id for cell in unconfirmed),
        alternatives=tuple(rival for rival in rivals if _COMPILER not in rival),
        compilers=next((rival[_COMPILER] for rival in rivals if _COMPILER in rival), ()),
    )


def _category(cell: Observed) -> Category:
    return cell.diagnosis.category if cell.diagnosis else Category.UNKNOWN


def _separating(failed: Sequence[Observed], survivors: "_CellSet", max_axes: int) -> list[_When]:
    """Every condition with no needless axis that all of `failed` meet, and no survivor."""
    common = in_fixed_order(set(failed[0].axes).intersection(*(cell.axes for cell in failed)))
    values = {axis: tuple(sorted({cell.axes[axis] for cell in failed})) for axis in common}
    if all(cell.compiler for cell in failed) and not all(names_its_compiler(cell.axes) for cell in failed):
        values[_COMPILER] = tuple(sorted({str(cell.compiler) for cell in failed}))
    found: list[_When] = []
    for size in range(1, max_axes + 1):
        for axes in combinations(values, size):
            is_needless = any(smaller.keys() <= set(axes) for smaller in found)
            if not is_needless and not survivors.matching(axes, tuple(values[axis] for axis in axes)):
                found.append({axis: values[axis] for axis in axes})
    return found


class _CellSet:
    """Some cells, such as those that got past a stage, as one bit for each."""

    def __init__(self, cells: Sequence[Observed]) -> None:
        self._cells = cells
        self._lines: dict[str, dict[frozenset[tuple[str, str]], list[Observed]]] = {}
        self._all = (1 << len(cells)) - 1
        self._having: dict[tuple[str, str], int] = defaultdict(int)
        for index, cell in enumerate(cells):
            for pair in cell.axes.items():
                self._having[pair] |= 1 << index
            if cell.compiler:
                self._having[_COMPILER, cell.compiler] |= 1 << index

    def nearest(self, failed: Sequence[Observed], axes: Iterable[str]) -> tuple[Neighbour, ...]:
        found = []
        for axis in axes:
            if axis not in self._lines:
                self._lines[axis] = defaultdict(list)
                for cell in self._cells:
                    if axis in cell.axes:
                        self._lines[axis][_others(cell, axis)].append(cell)
            pairs = ((cell, other) for cell in failed for other in self._lines[axis].get(_others(cell, axis), ()))
            if pair := min(pairs, key=_distance, default=None):
                found.append(Neighbour(axis, pair[0].id, pair[1].id))
        return tuple(found)

    def meeting(self, when: _When) -> Iterator[Observed]:
        bits = self.matching(tuple(when), tuple(when.values()))
        while bits:
            lowest = bits & -bits
            yield self._cells[lowest.bit_length() - 1]
            bits ^= lowest

    def matching(self, axes: Sequence[str], values: _Values) -> int:
        """The bits of the cells that have one of the values of each axis."""
        matching = self._all
        for axis, allowed in zip(axes, values, strict=True):
            matching &= sum(self._having.get((axis, value), 0) for value in allowed)
        return matching


def _distance(pair: tuple[Observed, Observed]) -> tuple[int, bool, list[tuple[str, str]]]:
    """How far a working cell is from a failed one. Of two that are as far, the earlier value is nearer."""
    fails, works = pair
    return abs(fails.position - works.position), works.position > fails.position, sorted(fails.axes.items())


def _others(cell: Observed, axis: str) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in cell.axes.items() if pair[0] != axis)


def _explain(failed: Sequence[Observed], survivors: _CellSet) -> list[_Condition]:
    """One condition, on as few axes as will do; failing that, several that each cover a part."""
    names = in_fixed_order(axis for cell in failed for axis in cell.axes)
    parts: list[_Condition] = []
    for size in range(_MAX_AXES + 1):
        parts += (part for axes in combinations(names, size) for part in _conditions(axes, failed, survivors))
        if whole := [part for part in parts if len(part.covered) == len(failed)]:
            return [min(whole, key=_size)]
    return list(_cover(parts))


def _conditions(axes: tuple[str, ...], failed: Sequence[Observed], survivors: _CellSet) -> Iterator[_Condition]:
    """The conditions that no survivor meets and that need every one of `axes`."""
    points: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, cell in enumerate(failed):
        try:
            points[tuple(map(cell.axes.__getitem__, axes))].append(index)
        except KeyError:
            continue
    singles = ((tuple(zip(point)), covered) for point, covered in points.items())
    boxes: dict[_Values, list[int]] = {box: covered for box, covered in singles if not survivors.matching(axes, box)}
    for position in range(len(axes)):
        boxes = _merge(boxes, position)
    for values, covered in boxes.items():
        if all(survivors.matching(axes[:i] + axes[i + 1 :], values[:i] + values[i + 1 :]) for i in range(len(axes))):
            yield _Condition(dict(zip(axes, values, strict=True)), frozenset(covered))


def _merge(boxes: Mapping[_Values, list[int]], position: int) -> dict[_Values, list[int]]:
    """Joins the boxes that differ on one axis only, which takes in no combination that was not seen."""
    alike: dict[_Values, list[_Values]] = defaultdict(list)
    for values in boxes:
        alike[values[:position] + values[position + 1 :]].append(values)
    merged = {}
    for rest, group in alike.items():
        joined = tuple(sorted(values[position][0] for values in group))
        box = (*rest[:position], joined, *rest[position:])
        merged[box] = [index for values in group for index in boxes[values]]
    return merged


def _size(condition: _Condition) -> tuple[int, int, list[tuple[str, tuple[str, ...]]]]:
    """A key for sorting. Fewer axes come first, then fewer values, then the alphabet decides."""
    return len(condition.when), sum(map(len, condition.when.values())), list(condition.when.items())


def _cover(parts: Sequence[_Condition]) -> Iterator[_Condition]:
    """Takes the part that explains the most cells not yet explained, until none adds any."""
    queue = [(-len(part.covered), _size(part), index) for index, part in enumerate(parts)]
    heapq.heapify(queue)
    explained: set[int] = set()
    while queue:
        expected, size, index = heapq.heappop(queue)
        gain = len(parts[index].covered - explained)
        if gain == -expected:
            explained |= parts[index].covered
            yield parts[index]
        elif gain:
            heapq.heappush(queue, (-gain, size, index))
