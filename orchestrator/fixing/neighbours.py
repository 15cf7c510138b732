"""Chooses the cells that may work where one fails, the likeliest first."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from itertools import islice, product

from orchestrator.axes.registry import AXES, as_version
from orchestrator.catalog.model import Catalog
from orchestrator.catalog.versions import Sm, parts
from orchestrator.errors import InputError
from orchestrator.execution.plan import Job, Planner
from orchestrator.matrix.model import Axes, Cell, make_cell
from orchestrator.store.records import Outcome
from orchestrator.store.results import Results

_RUNS_SEARCHED = 20
_MAX_PLANNED = 5000
# The axes that must fit one another, and so may all have to move when one does.
_STACK = ("torch", "cuda", "gcc", "python")

Breaks = Mapping[str, tuple[int, ...]]  # by axis, the first version that has a failure


def breaks_of(failures: Iterable[Outcome], catalog: Catalog) -> Breaks:
    """The releases that brought these failures, where the catalog knows them."""
    found: dict[str, tuple[int, ...]] = {}
    for failure in failures:
        for axis, version in _releases(failure, catalog):
            if axis in AXES and parts(failure.versions.get(axis, "")) >= version:
                found[axis] = min(version, found.get(axis, version))
    return found


def stored_verdicts(results: Results, matrix: str) -> dict[str, bool]:
    """By cell id, whether its newest verdict was that it works. The source may have changed since."""
    found: dict[str, bool] = {}
    for run in results.recent_runs(_RUNS_SEARCHED):
        if run.matrix == matrix:
            judged = (cell for cell in run.cells if cell.status in ("pass", "built", "fail"))
            found = {cell.id: cell.status != "fail" for cell in judged} | found
    return found


def candidates(
    failing: Cell, listed: Sequence[Cell], planner: Planner, breaks: Breaks, stored: Mapping[str, bool]
) -> Iterator[Job]:
    """The listed cells that worked or are older than the breaks, one such cell from the catalog, and then the rest."""
    possible = {job.cell.id: job for job in map(planner.job, listed) if not job.skip}
    likely = {name for name, job in possible.items() if stored.get(name, _is_before(job, breaks))}

    def nearest_first(names: Set[str]) -> Iterator[Job]:
        cells = _nearest_first(failing, [job.cell for name, job in possible.items() if name in names])
        return (possible[cell.id] for cell in cells)

    yield from nearest_first(likely)
    if (unlisted := _from_catalog(failing, planner, breaks)) and unlisted.cell.id not in likely:
        likely.add(unlisted.cell.id)
        yield unlisted
    yield from nearest_first(possible.keys() - likely - stored.keys())
    yield from nearest_first(stored.keys() - likely)


def _releases(failure: Outcome, catalog: Catalog) -> Iterator[tuple[str, tuple[int, ...]]]:
    cause = failure.diagnosis
    name = (cause and cause.breakage) or ""
    if (row := catalog.symbols.get(name)) and (since := row.removed or row.changed or (row.standard and row.added)):
        yield row.library.lower(), parts(since)
    if (header := catalog.includes.get(name.removeprefix("include:"))) and header.gcc:
        yield "gcc", (header.gcc,)
    named = re.search(r"(?:compute|sm)_\d+", cause.line) if cause and name == "unsupported-target" else None
    if (sm := named and Sm.parse(named[0])) and (target := catalog.architecture(sm)) and target.last:
        yield "cuda", (*parts(target.last), 1_000)


def _is_before(job: Job, breaks: Breaks) -> bool:
    versions = {axis: parts(as_version(axis, job.pinned.axes.get(axis, ""))) for axis in breaks}
    return bool(breaks) and all(() < versions[axis] < first for axis, first in breaks.items())


def _nearest_first(failing: Cell, cells: Sequence[Cell]) -> list[Cell]:
    """The other cells, by how many axes differ and then by how far. The axes take turns, far ends early."""
    values: dict[str, dict[str, None]] = {}
    for cell in (*cells, failing):
        for axis, value in cell.axes.items():
            values.setdefault(axis, {})[value] = None
    places = {
        (axis, value): place
        for axis, listed in values.items()
        for place, value in enumerate(sorted(listed, key=lambda value: parts(as_version(axis, value))))
    }

    def steps(axes: Axes) -> dict[str, int]:
        moved = (axis for axis in values if axes.get(axis) != failing.axes.get(axis))
        return {
            axis: places[axis, axes[axis]] - places[axis, failing.axes[axis]]
            if axis in axes and axis in failing.axes
            else 1
            for axis in moved
        }

    groups: dict[frozenset[tuple[str, bool]], list[tuple[int, Cell]]] = {}
    for cell in cells:
        if moves := steps(cell.axes):
            direction = frozenset((axis, step > 0) for axis, step in moves.items())
            groups.setdefault(direction, []).append((sum(map(abs, moves.values())), cell))
    ranked = []
    for direction, group in groups.items():
        nearest, *rest = (cell for _, cell in sorted(group, key=lambda each: each[0]))
        newer = sum(is_newer for _, is_newer in direction)
        for turn, cell in enumerate([nearest, *rest[-1:], *rest[:-1]]):
            ranked.append(((len(direction) + turn, len(direction), newer), cell))
    return [cell for _, cell in sorted(ranked, key=lambda each: each[0])]


def _from_catalog(failing: Cell, planner: Planner, breaks: Breaks) -> Job | None:
    """The possible cell that is older than the breaks and nearest to the failing one, listed or not."""
    if not breaks or (breaks.keys() - failing.axes.keys() and {"image", "jetpack"} & failing.axes.keys()):
        return None
    choices: dict[str, list[str]] = {}
    for axis in dict.fromkeys([*breaks, *filter(failing.axes.__contains__, _STACK)]):
        own = planner.job(failing).pinned.axes.get(axis, "")
        bound = breaks.get(axis) or parts(as_version(axis, own))
        older = sorted((each for each in AXES[axis].known_versions(planner.catalog) if parts(each) < bound), key=parts)
        choices[axis] = [*([] if axis in breaks else [failing.axes[axis]]), *reversed(older)]
    places = product(*(range(len(values)) for values in choices.values()))
    possible = None
    for place in islice(sorted(places, key=lambda place: (sum(map(bool, place)), sum(place))), _MAX_PLANNED):
        moved = {axis: values[index] for (axis, values), index in zip(choices.items(), place, strict=True)}
        with suppress(InputError):
            job = planner.job(make_cell({**failing.axes, **moved}))
            if not (job.skip or job.warnings):
                return job
            possible = possible or (None if job.skip else job)
    return possible
