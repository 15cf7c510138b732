"""Axes of the user's own that look like a slip. Any name is allowed, so this only warns."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path

from orchestrator.matrix.model import MEANINGFUL_AXES, Matrix, variable_name
from orchestrator.matrix.schema import EnvironmentSchema, FileSchema
from orchestrator.matrix.wording import quoted


def doubtful_axes(matrix: Matrix, read: Collection[str]) -> Iterator[str]:
    """`read` are the axes that the environment depends on."""
    first_places = {axis: where for (axis, _), where in reversed(list(matrix.places.items()))}
    for axis, where in reversed(first_places.items()):
        if axis in read or any(variable_name(axis) in command for command in matrix.commands):
            continue
        if remedy := _remedy(axis, first_places):
            variable = variable_name(axis)
            yield f"{Path(where).name}: the axis {quoted(axis)} only sets ${variable}, which no step names. {remedy}"


def _remedy(axis: str, axes: Collection[str]) -> str | None:
    if axis in FileSchema.model_fields and axis != "name":
        return "If you meant the key, move it to the top level."
    if axis in EnvironmentSchema.model_fields:
        return "If you meant the key, move it under 'environment'."
    stem = re.sub(r"[-_]?ver(?:sion)?s?$", "", axis.lower())
    close = get_close_matches(stem, MEANINGFUL_AXES, 1, 0.75)
    return f"Did you mean {quoted(close[0])}?" if close and close[0] not in axes else None
