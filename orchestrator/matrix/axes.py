"""The axes of a matrix: which names and values are allowed, and which are listed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from orchestrator.axes.base import BadValue
from orchestrator.axes.jetpack import is_l4t
from orchestrator.axes.registry import AXES, meaning
from orchestrator.matrix.messages import listing, nearest, quoted, suggestion
from orchestrator.matrix.model import CONTROL_CHARACTER, MAX_AXES, Condition, Source, variable_name
from orchestrator.matrix.ranges import Ranges
from orchestrator.matrix.schema import AxesSchema
from orchestrator.matrix.yaml_file import Document, KeyPath

AXIS_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"

# The axes that choose a version of the source, and the kind of source that each needs. They take unlisted values.
SOURCE_AXES = {name: axis.source_kind for name, axis in AXES.items() if axis.source_kind}


class Listed:
    """The axes and values that a matrix file lists, in the order declared. Raises `InputError` for a bad one."""

    def __init__(self, document: Document, section: AxesSchema, source: Source | None, catalog: Path | None) -> None:
        self.declared: dict[str, str] = {}  # where each axis's name first stands
        self.locations: dict[str, dict[str, str]] = {}  # by axis and value, where that is first listed
        self._source = source
        self._spellings: dict[tuple[str, str], list[str]] = {}  # by axis and meaning
        self.ranges = Ranges(catalog)
        self._from_ranges: dict[tuple[str, str], list[str]] = {}  # by axis and range, the values that it lists
        blocks = (section.model_extra or {}, *section.include)
        self._written = {axis: [value for each in blocks for value in each.get(axis, ())] for axis in AXES}
        self._add(document, ("matrix",), section.model_extra or {})
        for index, block in enumerate(section.include):
            self._add(document, ("matrix", "include", index), block)
        self._numberings = set(map(is_l4t, self.locations.get("jetpack", ())))

    def axis_problem(self, axis: str) -> str | None:
        """Why an `exclude`, a `when` or `--only` cannot name this axis."""
        if axis in SOURCE_AXES:
            return _source_problem(axis, self._source)
        if axis in self.locations:
            return None
        known = [*self.locations, *(name for name in SOURCE_AXES if not _source_problem(name, self._source))]
        remedy = suggestion(axis, dict.fromkeys(known)) if known else "Add it under 'matrix', which has no axes."
        return f"unknown axis {quoted(axis)}. {remedy}"

    def meant(self, axis: str, values: Iterable[str]) -> tuple[str, ...]:
        """Every listed spelling of the values. An unlisted one stands for itself, and a range for those in it."""
        return tuple(dict.fromkeys(chain.from_iterable(self._meant(axis, value) for value in values)))

    def first_spellings(self, block: Mapping[str, Sequence[str]]) -> Condition:
        """The block with each value as the file first spells it, so that a table has one row for it."""
        spelt = {}
        for axis, values in block.items():
            firsts: dict[str, str] = {}
            for value in chain.from_iterable(self._from_ranges.get((axis, each), [each]) for each in values):
                firsts.setdefault(meaning(axis, value), self.meant(axis, [value])[0])
            spelt[axis] = tuple(firsts.values())
        return spelt

    def numbering_problem(self, axis: str, values: Sequence[str]) -> str | None:
        """Why no JetPack can match: the values use one of its two numberings, and the cells the other."""
        values = [value for value in values if not self.ranges.is_range(axis, value)]
        if axis != "jetpack" or not values or not self._numberings.isdisjoint(map(is_l4t, values)):
            return None
        kind = "JetPack versions" if is_l4t(values[0]) else "releases of L4T"
        listed = listing(self.locations[axis])
        return f"{quoted(values[0])} is not a value of 'jetpack', which lists {kind}. Use one of {listed}."

    def value_problem(self, axis: str, value: str) -> str | None:
        """Why an `exclude` or `--only` cannot name this value of a known axis."""
        values = self.locations.get(axis, {})
        if self.ranges.is_range(axis, value):
            remedy = f"Use one of {listing(values)}." if values else "A range only chooses among the listed values."
            none = f"no value of {quoted(axis)} is in the range {quoted(value)}. {remedy}"
            return self.ranges.problem(axis, value) or (None if self.meant(axis, [value]) else none)
        if axis in SOURCE_AXES:
            return _text_problem(axis, value)
        if self.meant(axis, [value])[0] in values:
            return None
        if problem := self.numbering_problem(axis, [value]):
            return problem
        close = nearest(value, values)
        guess = "" if close is None else f"Did you mean {quoted(close)}? "
        return f"{quoted(value)} is not a value of {quoted(axis)}. {guess}Use one of {listing(values)}."

    def _meant(self, axis: str, value: str) -> list[str]:
        if self.ranges.is_range(axis, value):
            return self.ranges.within(axis, value, self.locations.get(axis, ()))
        if spellings := self._spellings.get((axis, meaning(axis, value))):
            return spellings
        # A range spells torch 2.5 as 2.5.1, which its user need not know.
        brought = [each for (name, _), values in self._from_ranges.items() if name == axis for each in values]
        return [each for each in brought if self.ranges.stands_for(axis, value, each)] or [value]

    def _expand(self, axis: str, value: str) -> list[str]:
        """The values that an entry of an axis's list comes to. Raises `BadValue`."""
        if not self.ranges.is_range(axis, value):
            return [value]
        if (axis, value) not in self._from_ranges:
            self._from_ranges[axis, value] = self.ranges.expand(axis, value, self._written[axis])
        return self._from_ranges[axis, value]

    def _add(self, document: Document, keys: KeyPath, block: Mapping[str, list[str]]) -> None:
        for axis, values in block.items():
            if axis not in self.declared:
                if problem := _name_problem(axis, self.declared) or _source_problem(axis, self._source):
                    raise document.fault((*keys, axis), problem)
                self.declared[axis] = document.where((*keys, axis))
            known = self.locations.setdefault(axis, {})
            for index, entry in enumerate(values):
                if entry not in known and (problem := _text_problem(axis, entry)):
                    raise document.fault((*keys, axis, index), problem)
                try:
                    new = [value for value in self._expand(axis, entry) if value not in known]
                except BadValue as error:
                    raise document.fault((*keys, axis, index), str(error)) from None
                for value in new:
                    known[value] = document.where((*keys, axis, index))
                    self._spellings.setdefault((axis, meaning(axis, value)), []).append(value)


def _name_problem(axis: str, earlier: Collection[str]) -> str | None:
    if len(earlier) >= MAX_AXES:
        return f"the matrix is over the limit of {MAX_AXES} axes. Move what does not vary to 'environment.env'."
    if not re.fullmatch(AXIS_NAME, axis):
        return f"{quoted(axis)} is not an axis name. Use letters, digits, '_' and '-', with a letter or '_' first."
    if axis in AxesSchema.model_fields:
        return f"{quoted(axis)} is not an axis name. Move it directly under 'matrix'."
    if axis != axis.lower() and axis.lower() in (*AXES, *AxesSchema.model_fields):
        return f"{quoted(axis)} is wrongly capitalised. Did you mean {quoted(axis.lower())}?"
    variable = variable_name(axis)
    if twin := next((other for other in earlier if variable_name(other) == variable), None):
        return f"the axes {quoted(twin)} and {quoted(axis)} would both be ${variable}. Rename one."
    return None


def _source_problem(axis: str, source: Source | None) -> str | None:
    kind = SOURCE_AXES.get(axis)
    if kind and not getattr(source, kind, None):
        return f"the axis {quoted(axis)} needs a {kind} source. Set 'source.{kind}', or leave the axis out."
    return None


def _text_problem(axis: str, value: str) -> str | None:
    if axis not in AXES:
        return None
    if not value.strip():
        return f'a value of {quoted(axis)} is empty. Fill it in, or remove it. A range needs quotes, as in ">9".'
    if CONTROL_CHARACTER.search(value):
        return f"a value of {quoted(axis)} holds a line break or another control character. Remove it."
    if value.startswith("-"):
        return f"{quoted(value)} starts with '-', so a tool would take it for an option. Correct this {axis} value."
    return None
