"""The one cell that a bisect varies, and the values that its axis can take."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from packaging.version import InvalidVersion, Version

from orchestrator.axes.base import LATEST
from orchestrator.axes.jetpack import is_l4t
from orchestrator.axes.registry import AXES, as_version
from orchestrator.bisection.model import Span
from orchestrator.catalog.jetpack import jetpack_of
from orchestrator.catalog.model import Catalog
from orchestrator.errors import Category, InfrastructureError, InputError
from orchestrator.execution.request import RunContext
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.messages import listing, quoted, suggestion
from orchestrator.matrix.model import CONTROL_CHARACTER, Axes, Matrix
from orchestrator.sources.pypi.source import ReleaseSource
from orchestrator.support.activity import Activity

_DECIMAL = re.compile(r"\d+(\.\d+)?")
_HAVE_VARIANTS = ("cuda", "python")  # `cpu` and 3.13t lie between no two versions


def fixed_axes(matrix: Matrix, axis: str, ends: Sequence[str]) -> Axes:
    """The cell, less the axis that is searched."""
    kind = SOURCE_AXES.get(axis)
    names = list(dict.fromkeys(name for name, _ in matrix.locations))
    if kind and not getattr(matrix.source, kind, None):
        others = f", or choose one of {listing(names)} with --axis" if names else ""
        raise InputError(f"{matrix.file}: a bisect on {axis} needs a {kind} source. Set 'source.{kind}'{others}.")
    if not kind and axis not in names:
        raise InputError(f"--axis: unknown axis {quoted(axis)}. {suggestion(axis, [*names, 'commit'])}")
    for end in ends:
        if CONTROL_CHARACTER.search(end) or (kind and (not end or end.startswith("-"))):
            raise InputError(f"{quoted(end)} is no value of {axis}. Check --good and --bad.")
    having = [cell for cell in matrix.cells if kind or axis in cell.axes]
    cells = list(dict.fromkeys(tuple(pair for pair in cell.axes.items() if pair[0] != axis) for cell in having))
    if not cells:
        raise InputError(f"--only: no cell that is left has the axis {quoted(axis)}. Choose another cell.")
    # No --only can leave out an axis, so a cell that all the others only add to is the one that is meant.
    if plain := [cell for cell in cells if all(set(cell) <= set(other) for other in cells)]:
        cells = plain
    if len(cells) > 1:
        choice = " ".join(
            f"--only {shlex.quote('='.join(pair))}" for pair in cells[0] if any(pair not in cell for cell in cells)
        )
        raise InputError(f"{matrix.file}: a bisect needs one cell, and {len(cells)} are left. Choose one: {choice}")
    return {name: _fixed(matrix, name, value) for name, value in cells[0]}


def span_of(context: RunContext, axis: str, good: str, bad: str, activity: Activity, *, every_version: bool) -> Span:
    if axis == "commit" and context.sources.git:
        lineage = context.sources.git.commit_range(good, bad, activity)
        return Span(lineage.good, lineage.bad, lineage.base, lineage.parents)
    fixed = partial(_fixed_value, context, axis, activity)
    typed = dict.fromkeys(cell.axes[axis] for cell in context.matrix.cells if axis in cell.axes)
    # A value that could not be looked up stops the bisect only if it is an end.
    lost = {value for (name, value), pin in context.matrix.pins.items() if name == axis and pin.problem}
    good, bad, listed = fixed(good), fixed(bad), list(dict.fromkeys(fixed(each) for each in typed if each not in lost))
    version_of = partial(_version, context.planner.catalog, axis)
    known = {version_of(value): value for value in listed if version_of(value)}
    good, bad = (end if end in listed else known.get(version_of(end), end) for end in (good, bad))
    if good == bad:
        raise InputError(f"--good and --bad are both {quoted(good)}. Name two different values.")
    if axis in _HAVE_VARIANTS and version_of(good) and version_of(bad):
        listed = list(filter(version_of, listed))
    values = list(dict.fromkeys([*listed, good, bad]))
    if not all(map(version_of, values)):
        if unlisted := [end for end in (good, bad) if end not in listed]:
            raise InputError(
                f"{quoted(unlisted[0])} is not a value of {quoted(axis)} in this cell, and the values are not "
                f"versions, so its place is not known. Use one of {listing(listed)}, or list it in the matrix."
            )
        return Span.along(listed, good, bad)
    is_users_own = not _pinned(context.matrix, axis) and axis not in AXES
    if is_users_own and _are_decimals(listed) and all(map(_DECIMAL.fullmatch, values)):
        return Span.along(sorted(values, key=float), good, bad)
    if every_version or axis == "release" or len(values) > len(listed):
        present = set(map(version_of, values))
        published = ((value, version_of(value)) for value in _published(context, axis, activity))
        values += [
            value for value, version in published if version and version not in present and not version.is_prerelease
        ]
    return Span.along(sorted(values, key=lambda value: version_of(value) or Version("0")), good, bad)


def _fixed(matrix: Matrix, axis: str, value: str) -> str:
    """The version that a moving value stands for. A bisect records that, and is not resumed once it has moved."""
    pin = matrix.pins.get((axis, value))
    if pin and pin.on_jetson:  # a bisect has one cell, so that is a Jetson's
        pin = next(iter(pin.on_jetson.values()))
    if pin and pin.problem:
        raise InfrastructureError(pin.problem, Category.NETWORK)
    return pin.value if pin else value


def _fixed_value(context: RunContext, axis: str, activity: Activity, value: str) -> str:
    if axis == "release" and value == LATEST and context.sources.pypi:
        return str(context.sources.pypi.snapshot(value, activity).release)
    return _fixed(context.matrix, axis, value)


def _published(context: RunContext, axis: str, activity: Activity) -> list[str]:
    """Every version that the catalog or the package index has for an axis."""
    catalog, matrix = context.planner.catalog, context.matrix
    if axis == "release" and context.sources.pypi:
        return context.sources.pypi.releases(activity)
    if project := _pinned(matrix, axis):
        return ReleaseSource(project, (), context.sources.index).versions(activity)
    return AXES[axis].known_versions(catalog) if axis in AXES else []


def _pinned(matrix: Matrix, axis: str) -> str | None:
    """The Python package whose version an axis is."""
    pin = re.compile(rf"([\w.-]+)(?:\[.*\])? *== *\{{\{{ *{axis.replace('-', '_')} *\}}\}}")
    return next((found[1] for entry in matrix.environment.pip if (found := pin.fullmatch(entry.text.strip()))), None)


def _are_decimals(values: Sequence[str]) -> bool:
    """Whether their order shows them to be numbers: 0.25 lies between 0.1 and 0.3 as a number, not as a version."""
    numbers = [float(value) for value in values if _DECIMAL.fullmatch(value)]
    as_versions = sorted(values, key=Version)
    is_listed_so = list(values) in (as_versions, as_versions[::-1])
    return len(numbers) == len(values) and sorted(numbers) in (numbers, numbers[::-1]) and not is_listed_so


def _version(catalog: Catalog, axis: str, value: str) -> Version | None:
    """The version that a value is sorted by, if it is one. A release of L4T is sorted as its JetPack."""
    if axis == "python" and value.lower().endswith("t"):  # another build, with no place among the usual ones
        return None
    text = as_version(axis, value)
    if axis in AXES:
        text = AXES[axis].last_update(text, catalog)
    if axis == "jetpack" and is_l4t(value):
        text = jetpack_of(catalog, text) or ""
    with suppress(InvalidVersion):
        return Version(text)
    return None
