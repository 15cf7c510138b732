"""Divides a matrix into shards. The parts follow from the matrix file and the catalog alone."""

import heapq
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import InfrastructureError, InputError
from orchestrator.execution.plan import Job, Planner
from orchestrator.matrix.model import MAX_CELLS, Matrix
from orchestrator.sources.folder.source import snapshot_files
from orchestrator.store.records import Shard
from orchestrator.support.activity import Activity
from orchestrator.support.hashing import digest


def choose_shard(matrix: Matrix, text: str) -> Shard:
    """The part that a text such as `2/8` names. The matrix must have no pins yet, as those change from day to day."""
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    number, count = map(int, match.groups()) if match else (0, 0)
    if not 1 <= number <= count <= MAX_CELLS:
        raise InputError(
            f"--shard: {text!r} is not a shard. Give I/N, such as 1/4, with I from 1 to N, and N at most {MAX_CELLS}."
        )
    ids = [cell.id for cell in matrix.cells]
    return Shard(number, count, len(ids), digest(ids)[:12], divide(Planner(matrix).jobs(), count)[number - 1])


def divide(jobs: Sequence[Job], count: int) -> list[tuple[int, ...]]:
    """For each of `count` shards, the positions of its jobs. Impossible cells cost nothing, so they weigh nothing."""
    groups = by_environment(jobs)
    parts = _deal([[each for each in group if not jobs[each].skip] for group in groups], count)
    part_of = {position: part for part in parts for position in part}
    homeless = []
    for group in groups:
        impossible = [position for position in group if position not in part_of]
        if home := next((part_of[position] for position in group if position in part_of), None):
            home += impossible  # where --force finds their environment
        else:
            homeless.append(impossible)
    return [tuple(sorted(own + more)) for own, more in zip(parts, reversed(_deal(homeless, count)), strict=True)]


def by_environment(jobs: Sequence[Job]) -> list[list[int]]:
    """The positions of the jobs that share each environment."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    of_recipe: dict[int, list[int]] = {}  # a large matrix has few different recipes
    for position, job in enumerate(jobs):
        recipe = job.recipe
        if id(recipe) not in of_recipe:
            installed = replace(recipe, stack=replace(recipe.stack, skip=None, warnings=()))
            of_recipe[id(recipe)] = groups[installed, recipe.apex and job.requested.sm]
        of_recipe[id(recipe)].append(position)
    return list(groups.values())


def with_inputs(shard: Shard, matrix: Matrix, jobs: Sequence[Job], results: Path) -> Shard:
    """The shard, with what `merge` must compare and cannot read from the outcomes of its `jobs`."""
    inputs = {}
    for job in jobs:
        where = f" in {job.jetson_folder}" if job.jetson_folder else ""
        for axis, pin in job.pins.items():
            if not pin.is_guess:
                inputs[f"{axis} {job.cell.axes[axis]}{where}"] = pin.value
    if matrix.files:
        with suppress(InfrastructureError):  # each cell reports it
            files = snapshot_files(matrix.file.parent, matrix.files, [results], Activity())
            inputs["the content of `files`"] = files.digest[:12]
    if matrix.patches:
        inputs["the content of `patches`"] = digest([patch.sha256 for patch in matrix.patches])[:12]
    return replace(shard, inputs=inputs)


def _deal(groups: Sequence[list[int]], count: int) -> list[list[int]]:
    """Gives each group, largest first, to the emptiest part. Only one that exceeds a part's fair share is cut."""
    share, spare = divmod(sum(map(len, groups)), count)
    waiting = sorted((-len(group), group) for group in groups if group)
    loads = [(0, index) for index in range(count)]
    parts: list[list[int]] = [[] for _ in loads]
    while waiting:
        (_, group), (_, index) = heapq.heappop(waiting), loads[0]
        fair = share + (index < spare)
        parts[index] += group[:fair]
        heapq.heapreplace(loads, (len(parts[index]), index))
        if rest := group[fair:]:
            heapq.heappush(waiting, (-len(rest), rest))
    return parts
