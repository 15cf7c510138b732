"""What differs between two runs."""

from dataclasses import dataclass

from orchestrator.diagnosis.signatures import overlaps
from orchestrator.matrix.model import Cell
from orchestrator.store.records import Outcome, Run
from orchestrator.support.text import counted

_MAX_DRIFT = 12
# The fields of a `Comparison` that list cells, with their titles.
GROUPS = {
    "regressions": "Regressions",
    "fixes": "Fixes",
    "new": "New cells",
    "removed": "Removed",
    "other": "Other changes",
}


@dataclass(frozen=True)
class Drift:
    """A version or an input that differs between two results of a cell. None is the side that lacks it."""

    name: str
    before: str | None
    after: str | None
    is_edit: bool = False  # it is a part of the matrix file, of which only hashes are known

    def __str__(self) -> str:
        if self.is_edit:
            return f"{self.name} {'edited' if self.before and self.after else 'added' if self.after else 'removed'}"
        return f"{self.name} {self.before or 'none'} -> {self.after or 'none'}"


@dataclass(frozen=True)
class CellChange(Cell):
    """How one cell differs between two runs. A status is None in the run that lacks the cell."""

    before: str | None
    after: str | None
    drift: tuple[Drift, ...] = ()
    commit: str | None = None  # in the later run that has the cell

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
    edits: tuple[Drift, ...] = ()  # to the steps and the settings, which every cell shares
    knows_edits: bool = True  # false if one of the runs does not record them
    not_run_now: int = 0  # cells of the earlier run that a partial later one lacks
    not_run_before: int = 0  # and the other way round

    @property
    def groups(self) -> dict[str, tuple[CellChange, ...]]:
        return {title: group for name, title in GROUPS.items() if (group := getattr(self, name))}

    @property
    def notes(self) -> list[str]:
        """What holds for the comparison as a whole."""
        notes = [f"In the matrix file: {', '.join(map(str, self.edits))}."] if self.edits else []
        if not self.knows_edits:
            notes.append("One of the runs does not record its commands and settings, so they may differ too.")
        for count, run in ((self.not_run_now, "this run"), (self.not_run_before, "the earlier run")):
            if count:
                notes.append(f"Not compared: {counted(count, 'cell')} that {run} left out.")
        return notes


def compare(before: Run, after: Run) -> Comparison:
    earlier, later = ({cell.id: cell for cell in run.cells} for run in (before, after))
    groups: dict[str, list[CellChange]] = {name: [] for name in GROUPS}
    untried, edits = set(before.steps) ^ set(after.steps), _edits(before, after)
    for cell in after.cells:
        if (old := earlier.get(cell.id)) and (kind := _kind(old, cell, untried)):
            drift = (*edits, *_drift(old, cell))
            groups[kind].append(CellChange(cell.id, cell.axes, old.status, cell.status, drift, cell.commit))
    groups["new"] = [CellChange(c.id, c.axes, None, c.status, (), c.commit) for c in _outside(before, after)]
    groups["removed"] = [CellChange(c.id, c.axes, c.status, None, (), c.commit) for c in _outside(after, before)]
    regressions, fixes, new, removed, other = map(tuple, groups.values())
    return Comparison(
        before.id,
        regressions,
        fixes,
        new,
        removed,
        other,
        edits,
        knows_edits=all(run.scripts and run.settings for run in (before, after)),
        not_run_now=len(earlier.keys() - later.keys()) - len(removed),
        not_run_before=len(later.keys() - earlier.keys()) - len(new),
    )


def _outside(run: Run, other: Run) -> list[Outcome]:
    """The cells of `other` that the matrix did not have in `run`. Of a selection, that cannot be told."""
    planned = set(run.planned)
    return [] if run.is_selection else [cell for cell in other.cells if cell.id not in planned]


def _edits(before: Run, after: Run) -> tuple[Drift, ...]:
    """The steps and the settings that differ, as far as both runs record them."""
    steps = [Drift(step, "present", None, True) for step in before.steps if step not in after.steps]
    steps += [Drift(step, None, "present", True) for step in after.steps if step not in before.steps]
    old, new = before.scripts | before.settings, after.scripts | after.settings
    new.pop("known_failures", None)  # it changes no status
    return (*steps, *(Drift(key, old[key], new[key], True) for key in new if old.get(key, new[key]) != new[key]))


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
    if (old.commit, old.release) != (new.commit, new.release):  # which says why the files differ
        before, after = ({name: text for name, text in each.items() if name != "files"} for each in (before, after))
    pairs = (Drift(name, before.get(name), after.get(name)) for name in before | after)
    return tuple(each for each in pairs if each.before != each.after)


def _described(cell: Outcome) -> dict[str, str]:
    outside = {
        "commit": cell.commit,
        "release": cell.release,
        "files": cell.files,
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
    short |= {f"patch {patch.name}": patch.sha256[:12] for patch in cell.patches}
    return short | cell.versions | (cell.packages | cell.versions)  # `versions` come first, and win
