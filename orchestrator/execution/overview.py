"""What `plan` shows: the cells, what each resolves to, and the shards that they make."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.execution.axis_usage import check_axes_are_used_offline
from orchestrator.execution.plan import Job, Planner
from orchestrator.execution.shards import by_environment, choose_shard, divide
from orchestrator.matrix.model import Matrix

MAX_GITHUB_JOBS = 256  # in one job matrix


@dataclass(frozen=True)
class PlannedCell:
    """A cell in a plan."""

    job: Job
    resolved: dict[str, str]
    shard: str


@dataclass(frozen=True)
class Overview:
    """The plan of a matrix, or of one shard of it."""

    matrix: str
    cells: list[PlannedCell]
    shards: list[str]  # as `--shard` takes them
    doubts: list[str]  # warnings about the whole matrix

    def document(self) -> dict[str, Any]:
        cells = []
        for each in self.cells:
            job = each.job
            cell = {"id": job.cell.id, "axes": job.cell.axes, "skip": job.skip, "shard": each.shard}
            cells.append(cell | {"warnings": [*job.warnings, *self.doubts], "resolved": each.resolved})
        return {"matrix": self.matrix, "cells": cells, "shards": self.shards}


def make_overview(matrix: Matrix, results: Path, shard: str | None, most_shards: int | None) -> Overview:
    """Plans one shard, or else all the cells in at most so many shards. The default is one for each environment."""
    if shard is not None and most_shards is not None:
        raise InputError("--shard shows one part, and --shards divides the whole matrix. Leave one out.")
    if most_shards is not None and not 1 <= most_shards <= MAX_GITHUB_JOBS:
        raise InputError(f"--shards: give a number from 1 to {MAX_GITHUB_JOBS}, the most jobs that GitHub accepts.")
    if matrix.patches:
        from orchestrator.execution.sources import patcher_of  # late, as most plans have none

        patcher_of(matrix, matrix.patches)
    planner = Planner(matrix)
    jobs = planner.jobs()
    if shard is not None:
        chosen = choose_shard(matrix, shard)
        parts = {str(chosen): chosen.positions}
    else:
        possible = [job for job in jobs if not job.skip]
        count = max(1, min(most_shards or len(by_environment(possible)), len(possible), MAX_GITHUB_JOBS))
        parts = {f"{number}/{count}": part for number, part in enumerate(divide(jobs, count), 1)}
    names = {position: name for name, part in parts.items() for position in part}
    described = planner.describe(jobs)
    cells = [PlannedCell(jobs[position], described[position], names[position]) for position in sorted(names)]
    return Overview(matrix.name, cells, list(parts), check_axes_are_used_offline(matrix, results))
