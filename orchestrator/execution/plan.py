"""Resolves each cell to a job, so that every fault in the input is found before anything runs."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.axes.registry import AXES
from orchestrator.catalog.stack import Requested
from orchestrator.environments import section
from orchestrator.environments.recipe import Recipe
from orchestrator.environments.resolve import Resolver
from orchestrator.errors import InputError
from orchestrator.matrix.model import Cell, Matrix, variable_name
from orchestrator.support.redaction import url_secrets
from orchestrator.support.text import printable

_MAX_LISTED = 30
_NAMES_GCC = re.compile(r"(?:gcc|gxx)(?:_linux-\w+)?\s*[=<>~\d]")


@dataclass(frozen=True)
class Job:
    """A cell with its recipe: all that is known about it before it has a host."""

    cell: Cell
    requested: Requested
    recipe: Recipe
    variables: dict[str, str]  # what the matrix gives the steps
    found_cuda: str | None = None  # a toolkit that its image or host has, and that its axes do not name
    doubt: str | None = None  # a warning about how the matrix file lists the cell

    @property
    def skip(self) -> str | None:
        """Why the cell is impossible."""
        return self.recipe.stack.skip

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.recipe.stack.warnings, *filter(None, [self.doubt]))

    @property
    def toolkits(self) -> list[str]:
        """The versions of CUDA whose code must run: nvcc's and torch's."""
        stack = self.recipe.stack
        known = (self.found_cuda or stack.base.cuda, stack.torch and stack.torch.cuda)
        return [cuda for cuda in known if cuda and cuda != "cpu"]


class Planner:
    """Makes the jobs of one matrix. Cells with the same environment share one recipe."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._resolver = Resolver(matrix)
        self.catalog = self._resolver.catalog
        self._axes_read = self._resolver.axes_read({*(axis for axis, _ in matrix.locations), *AXES})
        self._resolved: dict[tuple[object, ...], tuple[dict[str, str], Recipe]] = {}

    def job(self, cell: Cell) -> Job:
        for axis, value in cell.axes.items():
            if "://" in value and url_secrets(value):
                raise InputError(
                    f"{self._matrix.place_of(axis, value)}: a value of {axis} holds a password, "
                    "and results show every value. Pass it through `secrets`."
                )
        requested = self._resolver.requested(cell)
        key = (requested, *map(cell.axes.get, self._axes_read))
        if key not in self._resolved:
            variables = section.variables(self._matrix.environment, cell)
            self._resolved[key] = (variables, self._resolver.recipe(cell, requested))
        variables, recipe = self._resolved[key]
        variables = variables | {variable_name(axis): value for axis, value in cell.axes.items()}
        return Job(cell, requested, recipe, variables, doubt=self._matrix.warnings.get(cell.id))

    def jobs(self) -> list[Job]:
        return list(map(self.job, self._matrix.cells))

    def chosen_compilers(self, jobs: Sequence[Job]) -> dict[str, str]:
        """By cell id, the GCC that we choose for a cell with no `gcc` axis. Empty if all cells get the same one.

        Only a bound is known before the toolchain is solved.
        """
        chosen: dict[str, str] = {}
        compilers: set[object] = set()
        for job in jobs:
            tools = job.recipe.toolchain
            if job.skip or not (tools and tools.has_compiler):
                continue
            if tools.gcc or not tools.cuda or any(map(_NAMES_GCC.match, tools.extra)):
                compilers.add(tools.gcc)
                continue
            row = self.catalog.cuda.get(tools.cuda)
            newest = row and row.gcc_max
            compilers.add(str(newest) if newest else ("for CUDA", tools.cuda))
            bound = f"up to {newest}" if newest else "of unknown version"
            chosen[job.cell.id] = f"{bound} (chosen to suit nvcc {tools.cuda})"
        return chosen if len(compilers) > 1 else {}

    def with_toolkit(self, job: Job, cuda: str) -> Job:
        """The job, now that its image or host is known to have this toolkit, which decides what is added to it."""
        follows_cuda = job.recipe.stack.torch or (job.recipe.toolchain and job.recipe.toolchain.follows_cuda)
        if follows_cuda and (job.recipe.image or job.requested.own_base):
            job = replace(job, recipe=self._resolver.recipe(job.cell, replace(job.requested, image_cuda=cuda)))
        return replace(job, found_cuda=cuda)


def plan(matrix: Matrix) -> list[Job]:
    return Planner(matrix).jobs()


def select_single_job(matrix: Matrix, *, force: bool, what: str = "An export", verb: str = "exports") -> Job:
    """The job of a command that works on one cell. `what` and `verb` name the command in an error."""
    planner = Planner(matrix)
    job, *others = map(planner.job, matrix.cells[:_MAX_LISTED])  # which refuses a password before it is shown
    if others:
        lines = [f"  {printable(_flags(cell, matrix.cells))}" for cell in matrix.cells[:_MAX_LISTED]]
        if len(matrix.cells) > _MAX_LISTED:
            lines.append("  ... `cudamatrix plan` lists the rest.")
        raise InputError("\n".join([f"{what} holds one cell, and {len(matrix.cells)} are left. Add one of:", *lines]))
    if job.skip and not (force and job.recipe.has_base):
        remedy = f" --force {verb} it anyway." if job.recipe.has_base and "--force" not in job.skip else ""
        raise InputError(printable(f"{job.cell.label}: impossible, {job.skip}{remedy}"))
    return job


def _flags(cell: Cell, cells: Sequence[Cell]) -> str:
    """The --only flags that choose a cell."""
    telling = {axis: value for axis, value in cell.axes.items() if any(each.axes.get(axis) != value for each in cells)}
    flags = " ".join(f"--only {shlex.quote(f'{axis}={value}')}" for axis, value in telling.items())
    if sum(cell.axes.items() <= each.axes.items() for each in cells) > 1:
        return f"{flags} (not enough: another cell only adds axes to {cell.label}, so `exclude` that one)".lstrip()
    return flags
