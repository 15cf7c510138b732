"""From a cell and the matrix's `environment` section to a recipe."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial

from orchestrator.axes.base import BadValue, Resolution
from orchestrator.axes.registry import AXES
from orchestrator.catalog.images import package_manager
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.rules import resolve_stack
from orchestrator.catalog.stack import Requested, Stack
from orchestrator.environments import dockerfile, section
from orchestrator.environments.recipe import Apex, Recipe, Rendering
from orchestrator.environments.templates import DockerfileTemplate, template_view
from orchestrator.environments.toolchain import choose_toolchain
from orchestrator.errors import InputError
from orchestrator.matrix.model import Cell, Matrix

_STACK_AXES = [name for name, axis in AXES.items() if axis.shapes_environment]
_PICKS_COMPILER = re.compile("allow-unsupported-compiler|ccbin|compiler-bindir|CUDAHOSTCXX|CUDA_HOST_COMPILER", re.I)


class Resolver:
    """Resolves the cells of one matrix. Cells that ask for the same stack share the work."""

    def __init__(self, matrix: Matrix) -> None:
        self.catalog = load_catalog(matrix.catalog)
        self._matrix = matrix
        self._path = matrix.environment.template
        self._template = DockerfileTemplate(self._path)
        alternatives = {name: axis.alternatives(self.catalog) for name, axis in AXES.items()}
        self._stack = cache(partial(resolve_stack, self.catalog, alternatives))
        self._requested: dict[tuple[object, ...], Requested] = {}
        env = (f"{name} {value.text}" for name, value in matrix.environment.env.items())
        self._picks_compiler = any(map(_PICKS_COMPILER.search, [*env, *matrix.commands]))

    def requested(self, cell: Cell) -> Requested:
        """What the cell asks for. A value that its axis cannot take is refused."""
        picks_compiler = self._picks_compiler or bool(_PICKS_COMPILER.search("\n".join(cell.axes.values())))
        key = (picks_compiler, *map(cell.axes.get, _STACK_AXES))
        if key not in self._requested:
            own_base, provided = self._template.own_base, frozenset(self._template.own_axes)
            self._requested[key] = Requested(self._parse(cell), own_base, provided, picks_compiler)
        return self._requested[key]

    def axes_read(self, names: Iterable[str]) -> list[str]:
        """Those of the axes on which a recipe or `environment.env` can depend."""
        listed = self._matrix.environment
        entries = (*listed.apt, *listed.yum, *listed.conda, *listed.pip, *listed.env.values())
        words = {word for entry in entries for word in re.findall(r"\w+", entry.text)}
        return [name for name in names if self._path or "axes" in words or name.replace("-", "_") in words]

    def recipe(self, cell: Cell, requested: Requested) -> Recipe:
        listed = self._matrix.environment
        stack: Stack = self._stack(requested)
        apt, yum = section.packages(listed.apt, cell), section.packages(listed.yum, cell)
        if (apt or yum) and not requested.has_image:
            key, entries = ("apt", listed.apt) if apt else ("yum", listed.yum)
            raise InputError(
                f"{entries[0].where}: `{key}` needs an `image` or `jetpack`, and the cell {cell.label} has none. "
                "Add that axis, or take the package from `conda`."
            )
        if apt and not listed.yum and package_manager(stack.base.system) == "yum":
            doubt = f"{stack.base.system} has no apt, so yum is given the names in `apt`. List its own in `yum`."
            stack = replace(stack, warnings=(*stack.warnings, doubt))
        resolution = Resolution(self.catalog, requested, stack, tuple(section.packages(listed.conda, cell)))
        pip, apex = section.pip_arguments(listed, cell), requested.to_install("apex")
        # Steps get their variables when they run, so an image needs them only where it installs something.
        env = section.image_variables(listed, cell) if pip or apex or stack.torch or self._path else {}
        recipe = Recipe(
            stack,
            choose_toolchain(resolution, sanitize=bool(self._matrix.sanitize)),
            pip,
            env=tuple(env.items()),
            context=self._path.parent if self._path else None,
            apex=Apex(apex) if apex else None,
            system_packages=(tuple(apt), tuple(yum if listed.yum else apt)),
        )
        if requested["jetpack"] and not (recipe.image or requested.own_base):  # nothing to start from, even by force
            return recipe
        if self._path:  # now, as it may hold a fault
            return replace(recipe, text=self._dockerfile(cell, recipe, requested.has_image))
        render = partial(self._dockerfile, Cell(cell.id, {}), recipe, requested.has_image)
        return replace(recipe, text=Rendering(render))

    def _parse(self, cell: Cell) -> frozenset[tuple[str, str]]:
        values: dict[str, str] = {}
        for name in filter(cell.axes.__contains__, _STACK_AXES):
            axis = AXES[name]
            if axis.replaces in cell.axes:
                problem = f"takes the place of {axis.replaces}, and the cell {cell.label} has both."
                raise self._error(cell, name, f"{problem} Give each its own cells, under `include`.")
            try:
                values |= axis.parse(axis.normalize(cell.axes[name]), self.catalog)
            except BadValue as error:
                raise self._error(cell, name, str(error)) from None
        return frozenset(values.items())

    def _dockerfile(self, cell: Cell, recipe: Recipe, has_image: bool) -> str:
        template, image = self._template, recipe.image
        text = template.render(cell, template_view(recipe, has_image=has_image))
        dockerfile.check(text, template.name)
        if image and self._path and not template.reads_image and not dockerfile.mentions(text, image):
            raise self._error(
                cell,
                "image" if "image" in cell.axes else "jetpack",
                f"is not used by {template.name}, so its cells would run in another image. "
                "Write FROM {{ cudamatrix.image }} there, or remove the axis.",
            )
        return text

    def _error(self, cell: Cell, axis: str, problem: str) -> InputError:
        value = cell.axes[axis]
        return InputError(f"{self._matrix.place_of(axis, value)}: {axis} {value!r} {problem}")
