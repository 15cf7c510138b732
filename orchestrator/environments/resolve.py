"""From a cell and the matrix's `environment` section to a recipe."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from orchestrator.catalog.images import package_manager
from orchestrator.catalog.load import load_catalog
from orchestrator.catalog.rules import resolve_stack
from orchestrator.catalog.stack import Requested, Stack
from orchestrator.environments import dockerfile
from orchestrator.environments.axes import AxisReader
from orchestrator.environments.recipe import Apex, Recipe, Rendering
from orchestrator.environments.section import Section
from orchestrator.environments.templates import DockerfileTemplate, template_view
from orchestrator.environments.toolchain import choose_toolchain
from orchestrator.errors import InputError
from orchestrator.matrix.model import MEANINGFUL_AXES, Cell, Matrix

_STACK_AXES = [axis for axis in MEANINGFUL_AXES if axis not in ("commit", "release", "gpu")]
_PICKS_COMPILER = re.compile("allow-unsupported-compiler|ccbin|compiler-bindir|CUDAHOSTCXX|CUDA_HOST_COMPILER", re.I)


class Resolver:
    def __init__(self, matrix: Matrix) -> None:
        self.catalog = load_catalog(matrix.catalog)
        self.section = Section(matrix)
        self._matrix = matrix
        self._path = Path(matrix.environment.template.text) if matrix.environment.template else None
        self._template = DockerfileTemplate(self._path)
        self._assess = cache(lambda wish: resolve_stack(self.catalog, wish))
        self._wishes: dict[tuple[object, ...], Requested] = {}
        env = (f"{name} {value.text}" for name, value in matrix.environment.env.items())
        self._picks_compiler = any(map(_PICKS_COMPILER.search, [*env, *matrix.commands]))

    def requested(self, cell: Cell) -> Requested:
        picks_compiler = self._picks_compiler or bool(_PICKS_COMPILER.search("\n".join(cell.axes.values())))
        key = (picks_compiler, *map(cell.axes.get, _STACK_AXES))
        if key not in self._wishes:
            self._wishes[key] = replace(
                AxisReader(self._matrix, cell).requested(self.catalog),
                own_base=self._template.own_base,
                provided=frozenset(self._template.own_axes),
                picks_compiler=picks_compiler,
            )
        return self._wishes[key]

    def axes_read(self, names: Iterable[str]) -> list[str]:
        """Those on which a recipe or `environment.env` can depend."""
        listed = self._matrix.environment
        texts = " ".join(
            each.text for each in (*listed.apt, *listed.yum, *listed.conda, *listed.pip, *listed.env.values())
        )
        words = set(re.findall(r"\w+", texts))
        return [name for name in names if self._path or "axes" in words or name.replace("-", "_") in words]

    def recipe(self, cell: Cell, wish: Requested) -> Recipe:
        listed, section = self._matrix.environment, self.section
        stack: Stack = self._assess(wish)
        has_image = bool(stack.base.image or wish.jetpack) or wish.own_base
        apt, yum = section.packages(listed.apt, cell), section.packages(listed.yum, cell)
        if (apt or yum) and not has_image:
            key, entries = ("apt", listed.apt) if apt else ("yum", listed.yum)
            raise InputError(
                f"{entries[0].where}: `{key}` needs an `image` or `jetpack`, and the cell {cell.label} has none. "
                "Add that axis, or take the package from `conda`."
            )
        if apt and not listed.yum and package_manager(stack.base.system) == "yum":
            doubt = f"{stack.base.system} has no apt, so yum is given the names in `apt`. List its own in `yum`."
            stack = replace(stack, warnings=(*stack.warnings, doubt))
        tools = choose_toolchain(wish, stack, section.packages(listed.conda, cell), has_image=has_image)
        if tools and tools.cuda and self._matrix.sanitize:
            tools = replace(tools, libraries=(*tools.libraries, "cuda-sanitizer-api"))
        pip = section.pip_arguments(cell)
        apex = Apex(wish.apex) if wish.apex and "apex" not in wish.provided else None
        # Steps get their variables when they run, so an image needs them only where it installs something.
        env = section.image_variables(cell) if pip or apex or stack.torch or self._path else {}
        context, system = self._path.parent if self._path else None, (tuple(apt), tuple(yum if listed.yum else apt))
        recipe = Recipe(stack, tools, pip, tuple(env.items()), context, apex, system)
        if wish.jetpack and not (recipe.image or wish.own_base):  # there is nothing to start from, even by force
            return recipe
        if self._path:  # now, as it may hold a fault
            return replace(recipe, text=self._dockerfile(cell, recipe, has_image))
        return replace(recipe, text=Rendering(partial(self._dockerfile, Cell(cell.id, {}), recipe, has_image)))

    def _dockerfile(self, cell: Cell, recipe: Recipe, has_image: bool) -> str:
        template, image = self._template, recipe.image
        text = template.render(cell, template_view(recipe, has_image=has_image))
        dockerfile.check(text, template.name)
        if image and self._path and not template.reads_image and not dockerfile.mentions(text, image):
            axis = "image" if "image" in cell.axes else "jetpack"
            raise AxisReader(self._matrix, cell).error(
                axis,
                f"is not used by {template.name}, so its cells would run in another image. "
                "Write FROM {{ cudamatrix.image }} there, or remove the axis.",
            )
        return text
