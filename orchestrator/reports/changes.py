"""What differs between two runs."""

from dataclasses import dataclass

from orchestrator.diagnosis.signatures import overlaps
from orchestrator.matrix.model import Cell
from orchestrator.store.records import Outcome, Run

_MAX_DRIFT = 12


@dataclass(frozen=True)
class Drift:
    """A version or an input that differs between two results of a cell. None is the side that lacks it."""

    name: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.name} {self.before or 'none'} -> {self.after or 'none'}"


@dataclass(frozen=True)
class CellChange(Cell):
    """How one cell differs between two runs. A status is None in the run that lacks the cell."""

    before: str | None
    after: str | None
    drift: tuple[Drift, ...] = ()

    def summary(self) -> str:
        if not (self.before and self.after):
            return str(self.before or self.after)
        more = [f"{len(self.drift) - _MAX_DRIFT} more"] if len(self.drift) > _MAX_DRIFT else []
        drift = ", ".join([*map(str, self.drift[:_MAX_DRIFT]), *more]) or "nothing that is recorded"
        how = " in another way" if self.before == self.after else ""
        return f"{self.before} -> {self.after}{how}. Drifted: {drift}."


@dataclass(frozen=True)
class Comparison:
    """The cells that changed since the run `against`, by the kind of change."""

    against: str
    regressions: tuple[CellChange, ...]
    fixes: tuple[CellChange, ...]
    new: tuple[CellChange, ...]
    removed: tuple[CellChange, ...]
    other: tuple[CellChange, ...]  # those that say nothing of the code, such as a GPU that is gone

    @property
    def groups(self) -> dict[str, tuple[CellChange, ...]]:
        titles = ("Regressions", "Fixes", "New cells", "Removed", "Other changes")
        groups = (self.regressions, self.fixes, self.new, self.removed, self.other)
        return {title: group for title, group in zip(titles, groups, strict=True) if group}


def compare(before: Run, after: Run) -> Comparison:
    earlier, planned = {cell.id: cell for cell in before.cells}, set(after.planned)
    groups: dict[str, list[CellChange]] = {name: [] for name in ("regressions", "fixes", "new", "removed", "other")}
    untried = set(before.steps) ^ set(after.steps)
    for cell in after.cells:
        if not (old := earlier.get(cell.id)):
            groups["new"].append(CellChange(cell.id, cell.axes, None, cell.status))
        elif kind := _kind(old, cell, untried):
            groups[kind].append(CellChange(cell.id, cell.axes, old.status, cell.status, _drift(old, cell)))
    if not after.only:  # a cell that was not chosen is still in the matrix
        groups["removed"] = [CellChange(c.id, c.axes, c.status, None) for c in before.cells if c.id not in planned]
    return Comparison(before.id, **{name: tuple(changes) for name, changes in groups.items()})


def _kind(old: Outcome, new: Outcome, untried: set[str]) -> str | None:
    """The field of `Comparison` that the change belongs in, if any. A step counts only if both runs tried it."""
    if new.status == "fail" and new.stage not in untried and old.passed(new.stage):
        return "regressions"
    if old.status == "fail" and old.stage not in untried and new.passed(old.stage) and new.status != "fail":
        return "fixes"
    if old.status == new.status == "fail" and old.diagnosis and new.diagnosis:
        return None if overlaps(old.diagnosis, new.diagnosis) else "other"
    return None if old.status == new.status else "other"


def _drift(old: Outcome, new: Outcome) -> tuple[Drift, ...]:
    """What differs: first outside the cell, then among what was found in it."""
    before, after = _described(old), _described(new)
    pairs = (Drift(name, before.get(name), after.get(name)) for name in before | after)
    return tuple(each for each in pairs if each.before != each.after)


def _described(cell: Outcome) -> dict[str, str]:
    outside = {
        "commit": cell.commit,
        "release": cell.release,
        "files": None if cell.commit or cell.release else cell.files,
        "image": cell.image,
        "environment": cell.environment,
        "runtime": cell.runtime,
        "gpu": cell.gpu,
        "CPU": "emulated" if cell.emulated else None,
    }
    short = {
        name: value.removeprefix("sha256:")[:12] if len(value) >= 40 else value
        for name, value in outside.items()
        if value
    }
    return short | cell.versions | (cell.packages | cell.versions)  # `versions` come first, and win
