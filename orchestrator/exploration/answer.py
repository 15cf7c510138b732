"""Turns what the search found into ranges, requirement specifiers and entries for `known_failures`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from packaging.version import Version

from orchestrator.execution.plan import Job
from orchestrator.exploration import boxes
from orchestrator.exploration.scales import is_series, version_of
from orchestrator.exploration.search import BUILT, NO_VERDICT, PASS, Picture, Result
from orchestrator.exploration.space import Box, Cells, Space, members, union
from orchestrator.matrix.model import STEP_NAMES, Condition, KnownFailure
from orchestrator.store.explorations import KnownEntry, Range
from orchestrator.store.records import Outcome

_MAX_RANGES = 12  # for each result that is no failure
_MIN_TEXT, _MAX_TEXT = 8, 80
_MESSAGE = re.compile(r"(?:error|fatal)(?: #\S+)? *: ", re.I)
# What a signature ignores, so that it may differ in a cell that was not run: paths, numbers and temporary names.
_CHANGEABLE = r"\S*/\S*|(?<![A-Za-z_\d])\d[\w.]*|\btmp\S*|[\x00-\x1f]|; did you mean .*"


@dataclass(frozen=True)
class _Failure:
    """The cells that fail at one stage with one message."""

    result: Result
    text: str | None
    cells: Cells


class Answer:
    """The ranges of one exploration. `outcomes` are by the numbers of their cells, which are those of `jobs`.

    `fits` says whether a failure is as a known one expects. `chosen` has the values that `--only` left.
    """

    def __init__(
        self,
        space: Space,
        picture: Picture,
        jobs: Sequence[Job],
        outcomes: Mapping[int, Outcome],
        fits: Callable[[Outcome, KnownFailure], bool],
        chosen: Condition,
    ) -> None:
        self._space, self._picture, self._jobs, self._outcomes = space, picture, jobs, outcomes
        self._fits, self._chosen = fits, chosen
        self.ranges: list[Range] = []
        self.known_failures: list[KnownEntry] = []
        for result in (PASS, BUILT):
            cells = self._cells(result)
            for box in islice(boxes.cover(space, cells), _MAX_RANGES):
                self.ranges.append(replace(self._range(result, box, cells), requirements=self._requirements(box)))
        self._add_failures()
        unjudged = self._cells(NO_VERDICT) | picture.implied[NO_VERDICT] & ~picture.seen
        for box in islice(boxes.cover(space, unjudged), _MAX_RANGES):
            self.ranges.append(replace(self._range(NO_VERDICT, box, unjudged), inferred=0))

    def _cells(self, result: Result) -> Cells:
        return self._picture.cells[result] | self._picture.inferred.get(result, 0)

    def _range(self, result: Result, box: Box, cells: Cells) -> Range:
        inside, seen = self._space.inside(box) & cells, self._picture.seen
        counts = (inside & seen).bit_count(), (inside & ~seen).bit_count()
        return Range(result.status, boxes.condition(self._space, box), *counts, stage=result.stage or None)

    def _add_failures(self) -> None:
        """Lists first the failures that hide others, as a cell's first entry in `known_failures` is its only one."""
        space, left, listed = self._space, self._failures(), 0
        while left:
            covers = [
                (each, list(boxes.cover(space, each.cells, listed)))
                for each in left[:_MAX_RANGES]
                if each.result.progress == left[0].result.progress
            ]
            failure, found = min(covers, key=lambda pair: sum(1 + len(boxes.condition(space, b)) for b in pair[1]))
            for box in found:
                inside = space.inside(box)
                ran = failure.cells & self._picture.seen
                cause = self._outcomes[next(members(inside & ran or ran))].diagnosis
                each = self._range(failure.result, box, failure.cells)
                self.ranges.append(replace(each, hidden=(inside & listed).bit_count(), cause=cause))
                self.known_failures += self._entry(each, failure)
            listed |= failure.cells
            left.remove(failure)

    def _failures(self) -> list[_Failure]:
        """Failures with one message go together, though further errors have given them different signatures."""
        groups: dict[object, list[_Failure]] = defaultdict(list)
        failed = [result for result in self._picture.cells if result.status == "fail"]
        for result in sorted(failed, key=lambda result: (result.progress, result)):
            cells = [self._outcomes[cell] for cell in members(self._picture.cells[result])]
            message = _MESSAGE.split(cells[0].diagnosis.line if cells[0].diagnosis else "", maxsplit=1)[-1]
            text = self._common_text(message, cells)
            key = (result.stage, text, re.sub(_CHANGEABLE, "", message)) if text else result
            groups[key].append(_Failure(result, text, self._cells(result)))
        return [replace(alike[0], cells=union(each.cells for each in alike)) for alike in groups.values()]

    def _common_text(self, message: str, failed: Sequence[Outcome]) -> str | None:
        """The longest steady part of a message, if each of these cells printed it. GCC's quotes follow its locale."""
        curly = re.sub("'([^']*)'", "\u2018\\1\u2019", message)
        for spelt, breaks in ((message, _CHANGEABLE), (curly, _CHANGEABLE), (message, f"{_CHANGEABLE}|'")):
            text = max((piece.strip(" :,.") for piece in re.split(breaks, spelt)), key=len)[:_MAX_TEXT].strip()
            if len(text) >= _MIN_TEXT and all(self._fits(each, KnownFailure({}, text)) for each in failed):
                return text
        return None

    def _entry(self, found: Range, failure: _Failure) -> Iterator[KnownEntry]:
        """A `when` cannot ask for cells that lack an axis, so those get no entry."""
        when = {axis: tuple(value for value in values if value is not None) for axis, values in found.when.items()}
        if all(when.values()):
            yield KnownEntry({**self._chosen, **when}, found.stage if found.stage in STEP_NAMES else None, failure.text)

    def _requirements(self, box: Box) -> tuple[str, ...]:
        """They stop at the oldest and the newest version in the range, as nothing is known beyond the matrix."""
        space, found = self._space, []
        for axis, scale in enumerate(space.scales):
            examples = (self._jobs[equal.bit_length() - 1] for equal in space.equal[axis][: len(scale.versions)])
            versions = [version_of(scale.axis, job) for job in examples]
            inside = space.values(axis, space.inside(box))
            if own := [version for value, version in enumerate(versions) if version and value in inside]:
                between = versions[versions.index(own[0]) : versions.index(own[-1])]
                gaps = [version for version in between if version and version not in own]
                found.append(scale.axis + _specifier(scale.axis, own[0], own[-1], gaps))
        return tuple(found)


def _specifier(axis: str, oldest: Version, newest: Version, gaps: Sequence[Version]) -> str:
    def exactly(version: Version) -> str:
        return f"{version}.*" if is_series(axis, version) else str(version)

    if oldest == newest:
        return f"=={exactly(oldest)}"
    following = ".".join(map(str, (*newest.release[:-1], newest.release[-1] + 1)))
    upper = f"<{following}" if is_series(axis, newest) else f"<={newest}"
    return ",".join([f">={oldest}", upper, *(f"!={exactly(gap)}" for gap in gaps)])
