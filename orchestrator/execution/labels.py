"""No label without a cause: refuses a matrix whose results would name something that was never tried.

An axis of the user's own only sets a variable. If nothing reads it, its cells are one build under several names.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.environments.reading import axes_named, template_texts
from orchestrator.errors import InfrastructureError, InputError
from orchestrator.execution.readers import found_in, uses
from orchestrator.matrix.axes import SOURCE_AXES
from orchestrator.matrix.identity import make_cell
from orchestrator.matrix.model import MEANINGFUL_AXES, Cell, Matrix, variable_name
from orchestrator.matrix.scripts import evaluates_text, mentions, reads_by_prefix
from orchestrator.matrix.steps import unknown_variable
from orchestrator.matrix.unread import remedy_for
from orchestrator.matrix.wording import quoted
from orchestrator.sources.locations import is_path
from orchestrator.support.activity import Activity, workers
from orchestrator.support.usage import cache_held

if TYPE_CHECKING:
    from orchestrator.execution.context import Context
    from orchestrator.execution.sources import Sources

# A file that has this by itself goes through the environment, or puts a name together. It may read any axis.
_PREFIX = variable_name("")


def check_labels(context: "Context", say: Callable[[str], None], ends: Iterable[tuple[str, str]] = ()) -> None:
    """Raises `InputError` before a run or a bisect, whose `ends` are each an axis and its value.

    The source is fetched only if the matrix file leaves a doubt. One that cannot be had is left to fail each cell.
    """
    matrix = context.matrix
    if context.options.require_gpu and not any(step.name == "smoke" for step in matrix.steps):
        raise InputError(
            f"{matrix.file.name}: a GPU is required, but only a 'smoke' step uses one, and there is none. "
            "Add that step, or drop --require-gpu."
        )
    if not (doubts := _Doubts(matrix)):
        return
    activity = Activity(cancellation=context.cancellation)
    # In a thread, so that Ctrl-C reaches a fetch as a cancellation.
    with cache_held(), workers(1, context.cancellation) as pool:
        was_seen = pool.submit(doubts.look_in, context.sources, _versions(matrix, ends), activity).result()
    if was_seen:
        doubts.refuse()
    for warning in doubts.warnings():
        say(warning)


def check_labels_offline(matrix: Matrix, results: Path) -> list[str]:
    """The same with no network. Where the source is out of sight, it returns warnings."""
    if not (doubts := _Doubts(matrix)):
        return []
    # Imported late, as most plans need neither.
    from orchestrator.execution.sources import Sources
    from orchestrator.runtimes.settings import read_settings

    visible = matrix if _is_at_hand(matrix) else replace(matrix, source=None)
    was_seen = not (visible.source or visible.files)
    if not was_seen:
        with suppress(OSError), cache_held():  # a plan needs no cache that it can write to
            sources = Sources(visible, results, read_settings())
            was_seen = doubts.look_in(sources, _versions(visible, ()), Activity())
    if was_seen and visible is matrix:
        doubts.refuse()
    return list(doubts.warnings())


class _Doubts:
    """The axes that nothing is known to read, and the variables that nothing is known to set."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._unread = {variable_name(axis): axis for axis in _unread_in_the_file(matrix)}
        self._unset = {variable.text: variable for variable in matrix.borrowed}
        if self:
            for text in template_texts(matrix):
                self._settle([name for name in self._names() if uses(text, name, may_set=name in self._unset)])

    def __bool__(self) -> bool:
        return bool(self._unread or self._unset)

    def look_in(self, sources: "Sources", versions: Sequence[Cell], activity: Activity) -> bool:
        """One version of the source is enough to settle a doubt. Returns whether any could be read."""
        seen: set[Path] = set()
        was_seen = False
        for cell in versions:
            try:
                for archive in {snapshot.archive for snapshot in sources.snapshots(cell, activity)} - seen:
                    self._settle(found_in(archive, self._names(), self._matrix, to_set=self._unset))
                    seen.add(archive)
            except (InfrastructureError, OSError):
                continue
            was_seen = True
            if not self:
                break
        return was_seen

    def refuse(self) -> None:
        matrix = self._matrix
        for variable in self._unset.values():
            raise unknown_variable(variable, matrix.axes)
        faults = [
            f"{matrix.axes[axis]}: nothing reads the axis {quoted(axis)}, so it would label cells with something "
            f"that was never tried. {remedy_for(matrix, axis)}"
            for axis in self._unread.values()
        ]
        if faults:
            raise InputError("\n".join(faults))

    def warnings(self) -> Iterator[str]:
        matrix = self._matrix
        for name, variable in self._unset.items():
            yield f"{Path(variable.where).name}: no axis gives ${name}. `run` refuses it unless the source sets it."
        for name, axis in self._unread.items():
            yield (
                f"{Path(matrix.axes[axis]).name}: no step reads the axis {quoted(axis)}, and the source was not seen. "
                f"`run` refuses it unless a file there reads ${name}. {remedy_for(matrix, axis)}"
            )

    def _names(self) -> list[str]:
        return [*self._unread, *self._unset, *([_PREFIX] if self._unread else [])]

    def _settle(self, names: Iterable[str]) -> None:
        for name in names:
            if name == _PREFIX:
                self._unread.clear()
            self._unread.pop(name, None)
            self._unset.pop(name, None)


def _unread_in_the_file(matrix: Matrix) -> list[str]:
    own = [axis for axis in matrix.axes if axis not in MEANINGFUL_AXES]
    scripts = matrix.commands
    if any(map(evaluates_text, scripts)):
        scripts += [value for axis, value in matrix.places if axis in own]
        scripts += [value.text for value in matrix.environment.env.values()]
    if any(map(reads_by_prefix, scripts)):
        return []
    read = {mention.name for script in scripts for mention in mentions(script) if mention.is_read}
    unread = [axis for axis in own if variable_name(axis) not in read]
    named = axes_named(matrix, unread) if unread else set()
    return [axis for axis in unread if axis not in named]


def _versions(matrix: Matrix, ends: Iterable[tuple[str, str]]) -> list[Cell]:
    """A cell for each version of the source: those that will run, then those that `--only` left out."""
    source = matrix.source
    axis = next((axis for axis, kind in SOURCE_AXES.items() if getattr(source, kind, None)), "")
    values: list[str | None] = [value for name, value in ends if name == axis]
    values += [cell.axes.get(axis) for cell in matrix.cells]
    values += [value for name, value in matrix.places if name == axis]
    return [make_cell({} if value is None else {axis: value}) for value in dict.fromkeys(values)]


def _is_at_hand(matrix: Matrix) -> bool:
    """Whether all of the source is on this machine. A submodule may not be."""
    source = matrix.source
    if source and source.git:
        return is_path(source.git) and not Path(source.git, ".gitmodules").exists()
    return not (source and source.pypi)
