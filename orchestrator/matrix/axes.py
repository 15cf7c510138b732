"""The axes of a matrix: which names and values are allowed, and which are listed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from orchestrator.axes.jetpack import is_l4t
from orchestrator.axes.registry import AXES, meaning
from orchestrator.matrix.messages import listing, nearest, quoted, suggestion
from orchestrator.matrix.model import CONTROL_CHARACTER, MAX_AXES, Condition, Source, variable_name
from orchestrator.matrix.schema import AxesSchema
from orchestrator.matrix.yaml_file import Document, KeyPath

AXIS_NAME = r"[A-Za-z_][A-Za-z0-9_-]*"

# The axes that choose a version of the source, and the kind of source that each needs. They take unlisted values.
SOURCE_AXES = {name: axis.source_kind for name, axis in AXES.items() if axis.source_kind}


@dataclass(frozen=True)
class Listed:
    """The axes and values that a matrix file lists, in the order declared."""

    locations: Mapping[str, Mapping[str, str]]  # by axis and value, where that is first listed
    source: Source | None
    declared: Mapping[str, str]  # where each axis's name first stands

    def axis_problem(self, axis: str) -> str | None:
        """Why an `exclude`, a `when` or `--only` cannot name this axis."""
        if axis in SOURCE_AXES:
            return _source_problem(axis, self.source)
        if axis in self.locations:
            return None
        known = [*self.locations, *(name for name in SOURCE_AXES if not _source_problem(name, self.source))]
        remedy = suggestion(axis, dict.fromkeys(known)) if known else "Add it under 'matrix', which has no axes."
        return f"unknown axis {quoted(axis)}. {remedy}"

    def meant(self, axis: str, values: Iterable[str]) -> tuple[str, ...]:
        """Every listed spelling of the values. One that is not listed stands for itself."""
        spellings = self._spellings.get(axis, {})
        found = (spellings.get(meaning(axis, value), [value]) for value in values)
        return tuple(dict.fromkeys(chain.from_iterable(found)))

    def first_spellings(self, block: Mapping[str, Sequence[str]]) -> Condition:
        """The block with each value as the file first spells it, so that a table has one row for it."""
        spelt = {}
        for axis, values in block.items():
            firsts: dict[str, str] = {}
            for value in values:
                firsts.setdefault(meaning(axis, value), self.meant(axis, [value])[0])
            spelt[axis] = tuple(firsts.values())
        return spelt

    def numbering_problem(self, axis: str, values: Sequence[str]) -> str | None:
        """Why no JetPack can match: the values use one of its two numberings, and the cells the other."""
        if axis != "jetpack" or not self._numberings.isdisjoint(map(is_l4t, values)):
            return None
        kind = "JetPack versions" if is_l4t(values[0]) else "releases of L4T"
        listed = listing(self.locations[axis])
        return f"{quoted(values[0])} is not a value of 'jetpack', which lists {kind}. Use one of {listed}."

    def value_problem(self, axis: str, value: str) -> str | None:
        """Why an `exclude` or `--only` cannot name this value of a known axis."""
        if axis in SOURCE_AXES:
            return _text_problem(axis, value)
        values = self.locations[axis]
        if self.meant(axis, [value])[0] in values:
            return None
        if problem := self.numbering_problem(axis, [value]):
            return problem
        close = nearest(value, values)
        guess = "" if close is None else f"Did you mean {quoted(close)}? "
        return f"{quoted(value)} is not a value of {quoted(axis)}. {guess}Use one of {listing(values)}."

    @cached_property
    def _spellings(self) -> dict[str, dict[str, list[str]]]:
        spellings: dict[str, dict[str, list[str]]] = {axis: {} for axis in AXES}
        for axis, groups in spellings.items():
            for value in self.locations.get(axis, ()):
                groups.setdefault(meaning(axis, value), []).append(value)
        return spellings

    @cached_property
    def _numberings(self) -> set[bool]:
        return set(map(is_l4t, self.locations["jetpack"]))


def read_axes(document: Document, section: AxesSchema, source: Source | None) -> Listed:
    blocks: list[tuple[KeyPath, Mapping[str, list[str]]]] = [(("matrix",), section.model_extra or {})]
    blocks += [(("matrix", "include", index), block) for index, block in enumerate(section.include)]
    locations: dict[str, dict[str, str]] = {}
    declared: dict[str, str] = {}
    for route, block in blocks:
        for axis, values in block.items():
            if axis not in locations and (problem := _name_problem(axis, locations) or _source_problem(axis, source)):
                raise document.fault((*route, axis), problem)
            if axis not in declared:
                declared[axis] = document.where((*route, axis))
            known = locations.setdefault(axis, {})
            for index, value in enumerate(values):
                if value not in known:
                    if problem := _text_problem(axis, value):
                        raise document.fault((*route, axis, index), problem)
                    known[value] = document.where((*route, axis, index))
    return Listed(locations, source, declared)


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
        return f"a value of {quoted(axis)} is empty. Fill it in, or remove it."
    if CONTROL_CHARACTER.search(value):
        return f"a value of {quoted(axis)} holds a line break or another control character. Remove it."
    if value.startswith("-"):
        return f"{quoted(value)} starts with '-', so a tool would take it for an option. Correct this {axis} value."
    return None
