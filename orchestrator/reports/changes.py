"""What differs between two runs."""

from dataclasses import dataclass

from orchestrator.diagnosis.signatures import overlaps
from orchestrator.matrix.model import format_axes
from orchestrator.store.records import Outcome, Run


@dataclass(frozen=True)
class Drift:
    """None is the side that lacks it."""

    name: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.name} {self.before or 'none'} -> {self.after or 'none'}"


@dataclass(frozen=True)
class Change:
    """`before` and `after` are statuses."""

    id: str
    axes: dict[str, str]
    before: str | None
    after: str | None
    drift: tuple[Drift, ...] = ()

    @property
    def label(self) -> str:
        return format_axes(self.axes) or self.id

    def summary(self, most: int) -> str:
        if not (self.before and self.after):
            return str(self.before or self.after)
        more = [f"{len(self.drift) - most} more"] if len(self.drift) > most else []
        drift = ", ".join([*map(str, self.drift[:most]), *more]) or "nothing that is recorded"
        return f"{self.before} -> {self.after}{' in another way' * (self.before == self.after)}. Drifted: {drift}."


@dataclass(frozen=True)
class Comparison:
    """`other` are changes that show nothing about the code getting worse or better, such as a GPU that is gone."""

    against: str
    regressions: tuple[Change, ...]
    fixes: tuple[Change, ...]
    new: tuple[Change, ...]
    removed: tuple[Change, ...]
    other: tuple[Change, ...]

    @property
    def groups(self) -> dict[str, tuple[Change, ...]]:
        named = {"Regressions": self.regressions, "Fixes": self.fixes, "New cells": self.new}
        return {
            name: each
            for name, each in (named | {"Removed": self.removed, "Other changes": self.other}).items()
            if each
        }


def compare(before: Run, after: Run) -> Comparison:
    earlier, planned = {cell.id: cell for cell in before.cells}, set(after.planned)
    groups: dict[str, list[Change]] = {name: [] for name in ("regressions", "fixes", "new", "removed", "other")}
    untried = set(before.steps) ^ set(after.steps)
    for cell in after.cells:
        if not (old := earlier.get(cell.id)):
            groups["new"].append(Change(cell.id, cell.axes, None, cell.status))
        elif kind := _kind(old, cell, untried):
            groups[kind].append(Change(cell.id, cell.axes, old.status, cell.status, _drift(old, cell)))
    if not after.only:  # a cell that was not chosen is still in the matrix
        groups["removed"] = [Change(c.id, c.axes, c.status, None) for c in before.cells if c.id not in planned]
    return Comparison(before.id, **{name: tuple(changes) for name, changes in groups.items()})


def _kind(old: Outcome, new: Outcome, untried: set[str]) -> str | None:
    """A step counts only if both runs tried it."""
    if new.status == "fail" and new.stage not in untried and old.passed(new.stage):
        return "regressions"
    if old.status == "fail" and old.stage not in untried and new.passed(old.stage) and new.status != "fail":
        return "fixes"
    if old.status == new.status == "fail" and old.diagnosis and new.diagnosis:
        return None if overlaps(old.diagnosis, new.diagnosis) else "other"
    return None if old.status == new.status else "other"


def _drift(old: Outcome, new: Outcome) -> tuple[Drift, ...]:
    """What was outside the cell first, then what was found in it."""
    before, after = _described(old), _described(new)
    return tuple(
        Drift(name, before.get(name), after.get(name)) for name in before | after if before.get(name) != after.get(name)
    )


def _described(cell: Outcome) -> dict[str, str]:
    outside = {
        "commit": cell.commit,
        "release": cell.release,
        "files": None if cell.commit or cell.release else cell.files,
        "image": cell.image,
        "environment": cell.environment,
        "runtime": cell.runtime,
        "gpu": cell.gpu,
    }
    short = {
        name: value.removeprefix("sha256:")[:12] if len(value) >= 40 else value
        for name, value in outside.items()
        if value
    }
    return (
        short | cell.versions | {name: version for name, version in cell.packages.items() if name not in cell.versions}
    )
