"""Ranges of versions, such as `>=2.4,<2.8`. One lists the catalog's releases, or chooses among the listed values."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from orchestrator.axes.base import LATEST, NUMBERS, BadValue
from orchestrator.axes.jetpack import is_l4t
from orchestrator.axes.registry import AXES
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import parts
from orchestrator.matrix.messages import quoted

Numbers = tuple[int, ...]
Bound = tuple[Callable[[Numbers, Numbers], bool], Numbers]

_RANGE = re.compile(r"\s*(?:[A-Za-z]*\s*[<>!~^]|=)")
_CLAUSE = re.compile(r"([<>=!~]=|[<>])\s*(.*?)(?:\.\*)?")
_OPERATORS = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
_NEWEST = 10**9
# Their 6.2 is one release. For the other axes it is a series, and asks for its last update.
_EXACT_AXES = ("jetpack", "release")


class Ranges:
    """Reads the ranges of one matrix file.

    A version is compared only as far as the bound goes, so `<=2.4` has 2.4.1 in it, and `>2.4` has not.
    """

    def __init__(self, catalog: Path | None) -> None:
        self._path = catalog

    @cached_property
    def _catalog(self) -> Catalog:
        return load_catalog(self._path)

    def is_range(self, axis: str, value: str) -> bool:
        """Whether it is meant as one. To an axis with no versions, such as a user's own, it is only text."""
        if axis not in AXES or not _RANGE.match(value):
            return False
        return axis == "release" or bool(AXES[axis].known_versions(self._catalog))

    def problem(self, axis: str, value: str) -> str | None:
        """Why a range cannot be read. None for a good one, and for any other value."""
        try:
            if self.is_range(axis, value):
                _bounds(axis, value)
        except BadValue as error:
            return str(error)
        return None

    def within(self, axis: str, text: str, values: Iterable[str]) -> list[str]:
        """Those of the values that are in a range."""
        bounds = _bounds(axis, text)
        numbered = ((value, self._numbers(axis, value)) for value in values)
        padding = (0 if axis in _EXACT_AXES else _NEWEST,) * 3
        return [value for value, numbers in numbered if numbers and _fits(numbers + padding, bounds)]

    def expand(self, axis: str, text: str, written: Sequence[str]) -> list[str]:
        """The catalog's releases in a range, oldest first, each as the file spells it if it is `written` there."""
        if axis == "release":
            raise BadValue(
                f"the range {quoted(text)} cannot be listed, as only the project's index knows its releases. "
                f"List them, or write {LATEST}. `cudamatrix bisect --axis release` searches those between two."
            )
        known = sorted(filter(parts, AXES[axis].known_versions(self._catalog)), key=parts)
        found = self.within(axis, text, known)
        if not found:
            raise BadValue(
                f"the catalog has no {axis} in the range {quoted(text)}. It has {len(known)} releases, from "
                f"{known[0]} to {known[-1]}. Widen the range, or name the versions."
            )
        return [next((value for value in written if self.stands_for(axis, value, each)), each) for each in found]

    def stands_for(self, axis: str, value: str, release: str) -> bool:
        """Whether a value is another way to ask for a release of the catalog, as torch 2.5 is for 2.5.1."""
        return self._release(axis, AXES[axis].normalize(value)) == self._release(axis, release)

    def _release(self, axis: str, text: str) -> str:
        return AXES[axis].last_update(text, self._catalog)

    def _numbers(self, axis: str, value: str) -> Numbers:
        """The version that a value asks for. Empty if it names none."""
        if axis == "release":
            return (_NEWEST,) if value == LATEST else parts(value.lstrip("vV"))
        pin = AXES[axis].pin(value, self._catalog)
        try:
            asked = AXES[axis].parse(AXES[axis].normalize(pin.value if pin else value), self._catalog)
        except BadValue:
            return ()  # planning its cell says what is wrong with it
        return parts(self._release(axis, asked.get("cuda_update") or asked.get(axis, "")))


def _bounds(axis: str, text: str) -> list[Bound]:
    bounds: list[Bound] = []
    for clause in text.strip().lower().removeprefix(axis).split(","):
        match = _CLAUSE.fullmatch(clause.strip())
        if match and axis == "jetpack" and is_l4t(match[2].partition(".")[0] + ".0"):
            raise BadValue(f'{quoted(text)} names a release of L4T. A range takes JetPack versions, like ">=6.1".')
        version = AXES[axis].normalize(match[2]).removeprefix("v") if match else ""
        if not (match and re.fullmatch(NUMBERS, version)):
            raise BadValue(
                f"{quoted(text)} is not a range of {axis} versions. Write comparisons with commas between them, "
                'like ">=2.4,<2.8". They may be >=, >, <=, <, ==, != and ~=.'
            )
        numbers = parts(version)
        if match[1] == "~=":
            bounds += [(operator.ge, numbers), (operator.eq, numbers[:-1] or numbers)]
        else:
            bounds.append((_OPERATORS[match[1]], numbers))
    return bounds


def _fits(numbers: Numbers, bounds: Sequence[Bound]) -> bool:
    return all(compare(numbers[: len(bound)], bound) for compare, bound in bounds)
