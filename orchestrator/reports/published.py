"""Results in words that hold for any reader at any time: commits by their hashes, and nothing about one host.

`privacy.py` hides what is secret. This replaces what would only be meaningless elsewhere.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from orchestrator.errors import HOST_FAULTS, Category
from orchestrator.reports.changes import GROUPS, CellChange, Comparison
from orchestrator.store.bisects import Bisect
from orchestrator.store.explorations import Exploration
from orchestrator.store.records import Outcome, Run

_HASH_LENGTH = 12
_NO_GPU = "no GPU that suits it was available, so no kernel was run"
_NO_HOST = "no host of its kind was available"
_FAULT_LINES = {
    Category.DRIVER: "The host had no working GPU for it.",
    Category.DISK_FULL: "The host's disk was full.",
    Category.OUT_OF_MEMORY: "Memory ran out, or a process was killed.",
    Category.NETWORK: "A server or a host could not be reached.",
    Category.IMAGE_UNAVAILABLE: "Its image could not be pulled.",
}


class CommitNames:
    """Names the values of git axes by the commits that they stood for in some cells."""

    def __init__(self, cells: Iterable[Outcome]) -> None:
        cells = list(cells)
        self._hashes = {(axis, cell.axes[axis]): found for cell in cells for axis, found in _commits(cell).items()}
        self._taken = {(axis, value[:_HASH_LENGTH]) for axis, value in self._hashes}
        self._bare: dict[tuple[str, str], str] = {}  # the value that each bare hash stands for

    def of(self, axes: Mapping[str, str], own: Mapping[str, str] = {}) -> dict[str, str]:
        """The axes with their new names. `own` are the cell's hashes, which one that never began lacks."""
        return {axis: self._name(axis, value, own.get(axis)) for axis, value in axes.items()}

    def in_choice(self, choice: str) -> str:
        """An `--only` with its new names."""
        return re.sub(r"\b(\w+)=([^\s,]+)", lambda pair: f"{pair[1]}={self._name(pair[1], pair[2], None)}", choice)

    def _name(self, axis: str, value: str, own: str | None) -> str:
        commit = own or self._hashes.get((axis, value))
        if not commit or commit.startswith(value):
            return value
        short = commit[:_HASH_LENGTH]
        # Two values must not get one name, as their cells would then share a place in the table.
        if is_head(value) and (axis, short) not in self._taken and self._bare.setdefault((axis, short), value) == value:
            return short
        return f"{value} ({short})"


def is_head(value: str) -> bool:
    """Whether a ref is counted from whatever its author had checked out."""
    return bool(re.fullmatch(r"(?:(?:[A-Z]+_)?HEAD|@)(?:[~^@{].*)?", value))


def published_run(run: Run) -> Run:
    """The run with its commits named by hash, and with reasons that do not describe its hosts."""
    names = CommitNames(run.cells)
    cells = (replace(cell, axes=names.of(cell.axes, _commits(cell)), reason=_reason(cell)) for cell in run.cells)
    found = run.exploration and _published_exploration(run.exploration, names)
    return replace(run, cells=tuple(cells), only=tuple(map(names.in_choice, run.only)), exploration=found)


def _published_exploration(found: Exploration, names: CommitNames) -> Exploration:
    """Its entries for `known_failures` keep the matrix's own values."""

    def renamed(axis: str, values: Iterable[str | None]) -> tuple[str | None, ...]:
        return tuple(value and names.of({axis: value})[axis] for value in values)

    scales = (replace(scale, others=renamed(scale.axis, scale.others)) for scale in found.scales)
    ranges = (
        replace(each, when={axis: renamed(axis, had) for axis, had in each.when.items()}) for each in found.ranges
    )
    return replace(found, scales=tuple(scales), ranges=tuple(ranges))


def published_comparison(comparison: Comparison, run: Run) -> Comparison:
    """The comparison with the names that `published_run` gives the cells of its later run."""
    names = CommitNames(run.cells)

    def renamed(change: CellChange) -> CellChange:
        return replace(change, axes=names.of(change.axes, {"commit": change.commit} if change.commit else {}))

    groups: dict[str, Any] = {name: tuple(map(renamed, getattr(comparison, name))) for name in GROUPS}
    return replace(comparison, **groups)


def published_bisect(bisect: Bisect) -> Bisect:
    """The bisect with its cell's commit named by hash, and a command that needs none of its author's hosts."""
    names = CommitNames(probe.outcome for probe in bisect.probes)
    command = tuple(word for word in bisect.command if not word.startswith("--hosts="))
    return replace(bisect, axes=names.of(bisect.axes), command=command)


def without_host_details(run: Run) -> Run:
    """The run with only the kind of each trouble of its hosts. Their owner reads the rest in the results."""
    return replace(run, cells=tuple(map(_without_host_details, run.cells)))


def is_hosts_fault(cell: Outcome) -> bool:
    """Whether it is an `error` that says nothing about the matrix, as a missing package or an unused axis would."""
    if cell.status != "error" or not cell.diagnosis:
        return False
    is_unexplained = cell.diagnosis.category is Category.UNKNOWN and cell.stage in ("source", "environment")
    return is_unexplained or cell.diagnosis.category in HOST_FAULTS


def _without_host_details(cell: Outcome) -> Outcome:
    if is_hosts_fault(cell) and (cause := cell.diagnosis):
        line = _FAULT_LINES.get(cause.category, f"The host could not prepare its {cell.stage}.")
        return replace(cell, diagnosis=replace(cause, line=line, line_number=None, hint="", file=None, origin=None))
    return replace(cell, reason=_reason(cell))


def _reason(cell: Outcome) -> str | None:
    if cell.status == "skip" and cell.lacks_host:
        return _NO_HOST
    if cell.status == "built" and not (cell.gpu or cell.passed_on_cpu or cell.axes.get("cuda") == "cpu"):
        return "arm64 was emulated, and only a Jetson can run it" if cell.emulated else _NO_GPU
    return cell.reason


def _commits(cell: Outcome) -> dict[str, str]:
    """By axis, the commits that a cell got."""
    found = {"commit": cell.commit, "apex": cell.versions.get("apex")}
    return {axis: commit for axis, commit in found.items() if commit and axis in cell.axes}
