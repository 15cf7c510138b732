"""The smallest conditions on the axes that separate each kind of failure from the cells that got further."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from operator import itemgetter

from orchestrator.axes.registry import AXES
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.errors import Category
from orchestrator.matrix.model import Cell

_MAX_AXES = 3
_STAGES = ("source", "environment", "build", "check", "smoke")

_COMPILERS = ("clang", "gcc")
_COMPILER = "host compiler"  # stands beside the axes, none of which has a space in its name

_When = dict[str, tuple[str, ...]]  # a condition: the values that each of some axes may have
_Box = tuple[tuple[str, ...], ...]  # those values alone


@dataclass(frozen=True)
class Observed(Cell):
    """A cell, as the search for conditions sees it."""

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


def compiler_of(versions: Mapping[str, str]) -> str | None:
    """The host compiler among the versions that were found in a cell, with its version."""
    return next((f"{name} {versions[name]}" for name in _COMPILERS if name in versions), None)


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
    for (stage, _), alike in kinds.items():
        failed = _CellSet(alike)
        for when in _explain(failed, survivors[stage]):
            covered = list(failed.meeting(when))
            rank = (min(sorted(cell.axes.items()) for cell in covered), list(when.items()))
            findings.append((rank, _finding(when, covered, survivors[stage], everyone)))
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


class _CellSet:
    """Some cells, such as those that got past a stage. A subset of them is a number, with one bit for each."""

    def __init__(self, cells: Sequence[Observed]) -> None:
        self.cells = cells
        self.all = (1 << len(cells)) - 1
        self._having: dict[tuple[str, str], int] = defaultdict(int)
        for index, cell in enumerate(cells):
            for pair in cell.axes.items():
                self._having[pair] |= 1 << index
            if cell.compiler:
                self._having[_COMPILER, cell.compiler] |= 1 << index

    def matching(self, when: _When) -> int:
        """The bits of the cells that meet a condition."""
        bits = self.all
        for axis, values in when.items():
            bits &= sum(self._having.get((axis, value), 0) for value in values)
        return bits

    def meeting(self, when: _When) -> Iterator[Observed]:
        """The cells that meet a condition, in order."""
        bits = self.matching(when)
        while bits:
            lowest = bits & -bits
            yield self.cells[lowest.bit_length() - 1]
            bits ^= lowest

    def beside(self, cell: Observed, axis: str) -> list[Observed]:
        """The cells that have the same axes as this one, and the same values on all but `axis`."""
        rest: _When = {name: (value,) for name, value in cell.axes.items() if name != axis}
        return [other for other in self.meeting(rest) if other.axes.keys() == cell.axes.keys()]


def _finding(when: _When, failed: Sequence[Observed], survivors: _CellSet, everyone: _CellSet) -> Finding:
    category = _category(failed[0])
    unconfirmed = [cell for cell in everyone.meeting(when) if cell.status != "fail" or _category(cell) != category]
    rivals = [rival for rival in _separating(failed, survivors, len(when)) if rival.keys() != when.keys()]
    return Finding(
        when,
        category,
        cells=tuple(cell.id for cell in failed),
        nearest=tuple(filter(None, (_nearest(axis, failed, survivors) for axis in when))),
        unconfirmed=tuple(cell.id for cell in unconfirmed),
        alternatives=tuple(rival for rival in rivals if _COMPILER not in rival),
        compilers=next((rival[_COMPILER] for rival in rivals if _COMPILER in rival), ()),
    )


def _category(cell: Observed) -> Category:
    return cell.diagnosis.category if cell.diagnosis else Category.UNKNOWN


def _separating(failed: Sequence[Observed], survivors: _CellSet, max_axes: int) -> list[_When]:
    """Every condition with no needless axis that all of `failed` meet, and no survivor."""
    common = in_fixed_order(set(failed[0].axes).intersection(*(cell.axes for cell in failed)))
    values = {axis: tuple(sorted({cell.axes[axis] for cell in failed})) for axis in common}
    if all(cell.compiler for cell in failed) and not all(names_its_compiler(cell.axes) for cell in failed):
        values[_COMPILER] = tuple(sorted({str(cell.compiler) for cell in failed}))
    found: list[_When] = []
    for size in range(1, max_axes + 1):
        for when in map(dict, combinations(values.items(), size)):
            is_needless = any(smaller.keys() <= when.keys() for smaller in found)
            if not is_needless and not survivors.matching(when):
                found.append(when)
    return found


def _nearest(axis: str, failed: Sequence[Observed], survivors: _CellSet) -> Neighbour | None:
    """The closest pair of a failed cell and a survivor that differ on this axis alone."""
    pairs = ((cell, other) for cell in failed for other in survivors.beside(cell, axis))
    closest = min(pairs, key=_distance, default=None)
    return Neighbour(axis, closest[0].id, closest[1].id) if closest else None


def _distance(pair: tuple[Observed, Observed]) -> tuple[int, bool, list[tuple[str, str]]]:
    """How far a working cell is from a failed one. Of two that are as far, the earlier value is nearer."""
    fails, works = pair
    return abs(fails.position - works.position), works.position > fails.position, sorted(fails.axes.items())


def _explain(failed: _CellSet, survivors: _CellSet) -> list[_When]:
    """One condition, on as few axes as will do; failing that, several that each cover a part."""
    names = in_fixed_order(axis for cell in failed.cells for axis in cell.axes)
    parts: list[_When] = []
    for size in range(_MAX_AXES + 1):
        parts += (part for axes in combinations(names, size) for part in _conditions(axes, failed.cells, survivors))
        if whole := [part for part in parts if failed.matching(part) == failed.all]:
            return [min(whole, key=_size)]
    return list(_cover(parts, failed))


def _conditions(axes: tuple[str, ...], failed: Sequence[Observed], survivors: _CellSet) -> Iterator[_When]:
    """The conditions that no survivor meets and that need every one of `axes`."""
    points = {tuple(map(cell.axes.get, axes)) for cell in failed}
    singles = [tuple((str(value),) for value in point) for point in points if None not in point]
    boxes: list[_Box] = [box for box in singles if not survivors.matching(dict(zip(axes, box, strict=True)))]
    for position in range(len(axes)):
        boxes = _merge(boxes, position)
    for box in boxes:
        when = dict(zip(axes, box, strict=True))
        if all(survivors.matching({axis: when[axis] for axis in axes if axis != dropped}) for dropped in axes):
            yield when


def _merge(boxes: Iterable[_Box], position: int) -> list[_Box]:
    """Joins the boxes that differ on one axis only, which takes in no combination that was not seen."""
    joined: dict[tuple[_Box, _Box], list[str]] = defaultdict(list)
    for box in boxes:
        joined[box[:position], box[position + 1 :]] += box[position]
    return [(*before, tuple(sorted(values)), *after) for (before, after), values in joined.items()]


def _size(when: _When) -> tuple[int, int, list[tuple[str, tuple[str, ...]]]]:
    """A key for sorting. Fewer axes come first, then fewer values, then the alphabet decides."""
    return len(when), sum(map(len, when.values())), list(when.items())


def _cover(parts: Sequence[_When], failed: _CellSet) -> Iterator[_When]:
    """Takes the part that explains the most cells not yet explained, until none adds any."""
    covered = [failed.matching(part) for part in parts]
    queue = [(-covered[index].bit_count(), _size(part), index) for index, part in enumerate(parts)]
    heapq.heapify(queue)
    explained = 0
    while queue:
        expected, size, index = heapq.heappop(queue)
        gain = (covered[index] & ~explained).bit_count()
        if gain == -expected:
            explained |= covered[index]
            yield parts[index]
        elif gain:
            heapq.heappush(queue, (-gain, size, index))
