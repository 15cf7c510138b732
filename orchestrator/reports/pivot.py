"""Lays out cells with any number of axes as rows and columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.errors import InputError
from orchestrator.matrix.messages import quoted, suggestion
from orchestrator.store.records import Outcome

_MOST_COLUMNS = 6

Values = tuple[str | None, ...]


@dataclass(frozen=True)
class Pivot:
    """`shared` holds the axes with one value. None is the value of an axis that a cell lacks."""

    shared: dict[str, str]
    row_axes: tuple[str, ...]
    column_axes: tuple[str, ...]
    columns: tuple[Values, ...]
    rows: dict[Values, dict[Values, Outcome]]

    @property
    def headings(self) -> list[str]:
        """One for each column."""
        names = (zip(self.column_axes, column, strict=True) for column in self.columns)
        return [
            ", ".join(f"no {axis}" if value is None else f"{axis} {shortened(value)}" for axis, value in pairs)
            or "result"
            for pairs in names
        ]


def pivot(cells: Sequence[Outcome], rows: Sequence[str] = (), columns: Sequence[str] = ()) -> Pivot:
    """Unless they are chosen, the columns are the last axis whose values fit across a screen.

    An axis that varies is never left out, so no two cells share a place.
    """
    names = dict.fromkeys(name for cell in cells for name in cell.axes)
    values = {name: list(dict.fromkeys(cell.axes.get(name) for cell in cells)) for name in names}
    for name in (name for name in (*rows, *columns) if name not in names):
        raise InputError(f"--rows and --columns: unknown axis {quoted(name)}. {suggestion(name, names)}")
    for name in set(rows) & set(columns):
        raise InputError(f"{quoted(name)} is in both --rows and --columns. Keep it in one.")
    rest = [name for name in names if len(values[name]) > 1 and name not in (*rows, *columns)]
    if columns:
        column_axes = tuple(dict.fromkeys(columns))
    elif rows:
        column_axes = tuple(rest)
    else:
        narrow = [name for name in rest if _is_narrow(values[name])]
        column_axes = tuple(narrow[-1:]) if len(rest) > 1 else ()
    row_axes = tuple(dict.fromkeys([*rows, *(name for name in rest if name not in column_axes)]))
    table: dict[Values, dict[Values, Outcome]] = {}
    for cell in cells:
        table.setdefault(_values(cell, row_axes), {})[_values(cell, column_axes)] = cell
    shared = {name: str(values[name][0]) for name in names if name not in (*row_axes, *column_axes)}
    return Pivot(shared, row_axes, column_axes, tuple(dict.fromkeys(_values(c, column_axes) for c in cells)), table)


def _is_narrow(values: Sequence[str | None]) -> bool:
    return len(values) <= _MOST_COLUMNS and sum(len(shortened(value)) for value in values) < 64


def shortened(value: str | None) -> str:
    """An axis value as a table shows it."""
    if value is None:
        return "-"
    return value[:12] if re.fullmatch(r"[0-9a-f]{40}", value) else value or '""'


def _values(cell: Outcome, axes: Sequence[str]) -> Values:
    return tuple(cell.axes.get(axis) for axis in axes)
