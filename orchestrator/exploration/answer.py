"""Turns what the search found into ranges, requirement specifiers and entries for `known_failures`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from orchestrator.exploration import boxes
from orchestrator.exploration.listing import Listing
from orchestrator.exploration.search import BUILT, NO_VERDICT, PASS, Picture, Result
from orchestrator.exploration.space import Box, Cells, members, union
from orchestrator.matrix.model import STEP_NAMES, KnownFailure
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
    """The ranges of one exploration. `outcomes` are by the numbers of their cells.

    `fits` says whether a failure is as a known one expects.
    """

    def __init__(
        self,
        listing: Listing,
        picture: Picture,
        outcomes: Mapping[int, Outcome],
        fits: Callable[[Outcome, KnownFailure], bool],
    ) -> None:
        self._listing, self._picture, self._outcomes, self._fits = listing, picture, outcomes, fits
        self._space = space = listing.space
        self.ranges: list[Range] = []
        self.known_failures: list[KnownEntry] = []
        for result in (PASS, BUILT):
            cells = self._cells(result)
            for box in islice(boxes.cover(space, cells, fits=listing.has_all), _MAX_RANGES):
                self.ranges.append(replace(self._range(result, box, cells), requirements=listing.requirements(box)))
        self._add_failures()
        unjudged = self._cells(NO_VERDICT) | picture.implied[NO_VERDICT] & ~picture.seen
        for box in islice(boxes.cover(space, unjudged), _MAX_RANGES):
            self.ranges.append(replace(self._range(NO_VERDICT, box, unjudged), inferred=0))

    def _cells(self, result: Result) -> Cells:
        return self._picture.cells[result] | self._picture.inferred.get(result, 0)

    def _range(self, result: Result, box: Box, cells: Cells) -> Range:
        inside, seen = self._space.inside(box) & cells, self._picture.seen
        counts = (inside & seen).bit_count(), (inside & ~seen).bit_count()
        when = self._listing.narrowed | boxes.condition(self._space, box)
        return Range(result.status, when, *counts, stage=result.stage or None)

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
                self.known_failures += self._entry(box, failure)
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

    def _entry(self, box: Box, failure: _Failure) -> Iterator[KnownEntry]:
        """A `when` cannot ask for cells that lack an axis, so those get no entry."""
        bounds, stage = boxes.condition(self._space, box), failure.result.stage
        when = {axis: tuple(value for value in values if value is not None) for axis, values in bounds.items()}
        if all(when.values()):
            yield KnownEntry(self._listing.chosen | when, stage if stage in STEP_NAMES else None, failure.text)
