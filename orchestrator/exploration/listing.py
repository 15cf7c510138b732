"""What a matrix file lists, beside the cells that are explored. A range must not claim what was left out."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from orchestrator.axes.registry import meaning
from orchestrator.execution.plan import Job
from orchestrator.exploration.scales import is_series, pinned_values, ranks_of, scales_of, version_of
from orchestrator.exploration.space import Box, Space
from orchestrator.matrix.model import Matrix


class Listing:
    """The axes of the `possible` jobs, with the values and cells that `exclude`, `--only` or the catalog took away."""

    def __init__(self, matrix: Matrix, jobs: Sequence[Job], possible: Sequence[Job]) -> None:
        named = {re.split("[=<>!~]", choice)[0] for choice in matrix.only}
        self.scales = scales_of(possible)
        self.chosen = {scale.axis: tuple(filter(None, scale.values)) for scale in self.scales if scale.axis in named}
        self.narrowed: dict[str, tuple[str | None, ...]] = {}  # the axes of which the user left out a value
        self._pinned: dict[str, dict[str, str]] = {}  # by axis, every listed value
        for index, scale in enumerate(self.scales):
            axis, used = scale.axis, pinned_values(scale.axis, jobs)
            meant = {meaning(axis, value) for value in used}
            unused = [value for name, value in matrix.locations if name == axis and meaning(axis, value) not in meant]
            if unused or axis in named:
                self.narrowed[axis] = scale.values
            self._pinned[axis] = used | {value: value for value in unused}
            ranked = ranks_of(axis, self._pinned[axis])
            if scale.versions and ranked.keys() > set(scale.versions):
                self.scales[index] = replace(scale, listed=tuple(ranked))
        self.space = Space(self.scales, [job.cell.axes for job in possible])
        values = {scale.axis: set(scale.values) for scale in self.scales}
        cells = (job.cell.axes for job in jobs if job.cell.axes.keys() <= values.keys())
        self._cells = Space(self.scales, [each for each in cells if all(each.get(n) in values[n] for n in values)])

    def has_all(self, box: Box) -> bool:
        """Whether each combination of a box's values is a cell of the matrix, if perhaps an impossible one."""
        return self._cells.inside(box).bit_count() == prod(map(len, box))

    def requirements(self, box: Box) -> tuple[str, ...]:
        """A specifier for each axis on which a box has a version."""
        space = self.space
        inside: dict[str, Collection[str | None]] = {scale.axis: scale.values for scale in self.scales}
        for axis, scale in enumerate(space.scales):
            inside[scale.axis] = {scale.values[value] for value in space.values(axis, space.inside(box))}
        return tuple(filter(None, (self._requirement(axis, values) for axis, values in inside.items())))

    def _requirement(self, axis: str, values: Collection[str | None]) -> str | None:
        """It stops at the oldest and the newest of the values, and refuses each other listed version."""
        pinned = self._pinned[axis]
        ranks = ranks_of(axis, pinned)
        versions = {value: version for value in ranks if (version := version_of(axis, value, pinned[value]))}
        if not (own := [version for value, version in versions.items() if value in values]):
            return None
        bounds = SpecifierSet(",".join(parts := _bounds(axis, own[0], own[-1])), prereleases=True)
        taken = {_exactly(axis, version) for version in own}
        admitted = (_exactly(axis, version) for value, version in versions.items() if ranks[value] in bounds)
        return axis + ",".join([*parts, *dict.fromkeys(f"!={each}" for each in admitted if each not in taken)])


def _bounds(axis: str, oldest: Version, newest: Version) -> list[str]:
    if _exactly(axis, oldest) == _exactly(axis, newest):
        return [f"=={_exactly(axis, oldest)}"]
    following = ".".join(map(str, (*newest.release[:-1], newest.release[-1] + 1)))
    return [f">={oldest}", f"<{following}" if is_series(axis, newest) else f"<={newest}"]


def _exactly(axis: str, version: Version) -> str:
    return f"{version}.*" if is_series(axis, version) else str(version)
