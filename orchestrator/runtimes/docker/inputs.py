"""The files that an ADD or a COPY names: our archives from conda-forge, or files beside the user's template."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.environments.recipe import APEX_ARCHIVE, Recipe
from orchestrator.environments.toolchain import BASE_ARCHIVE, BASE_GLIBC, TOOLCHAIN_ARCHIVE
from orchestrator.errors import Category, InfrastructureError
from orchestrator.runtimes.conda import archives
from orchestrator.runtimes.conda.solver import CondaForge, Lock
from orchestrator.runtimes.docker.build_context import BuildContext
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.docker.images import ask_image
from orchestrator.sources.archive import find_or_pack
from orchestrator.support.activity import Activity
from orchestrator.support.disks import translate_disk_errors
from orchestrator.support.hashing import digest

# Part of each archive's address. Raise it when the same packages are laid out differently.
_LAYOUT = 2


@dataclass(frozen=True)
class Input:
    """`write` gives a tar, in the folder that it is handed if it must make one. It is called only for a new layer.

    The Dockerfile names that tar itself where `is_archive`, and otherwise its members.
    """

    name: str
    digest: str
    write: Callable[[Path], Path]
    is_archive: bool = False


class Inputs:
    """Serves one build. `packages` gathers what its archives hold."""

    def __init__(self, engine: Engine, forge: CondaForge) -> None:
        self._engine = engine
        self._forge = forge
        self._on_our_base = False
        self.packages: dict[str, str] = {}

    def find(self, name: str, recipe: Recipe, parent: str, activity: Activity) -> Input:
        if name == BASE_ARCHIVE:
            self._on_our_base = True
            return self._archive(name, self._forge.base(activity), archives.write_base, activity)
        if name == TOOLCHAIN_ARCHIVE and recipe.toolchain:
            glibc = BASE_GLIBC if self._on_our_base else self._glibc_of(parent, activity)
            lock = self._forge.toolchain(recipe.toolchain, glibc, activity)
            self.packages |= lock.versions
            return self._archive(name, lock, archives.write_toolchain, activity)
        if name == APEX_ARCHIVE and recipe.apex and (checkout := recipe.apex.archive):
            return Input(name, checkout.stem, lambda _: checkout, is_archive=True)
        return _beside_template(name, recipe.context, activity)

    def _archive(
        self, name: str, lock: Lock, write: Callable[[CondaForge, Lock, Path, Activity], None], activity: Activity
    ) -> Input:
        def make(folder: Path) -> Path:
            write(self._forge, lock, folder / name, activity)
            return folder / name

        return Input(name, digest(lock.digest, _LAYOUT), make, is_archive=True)

    def _glibc_of(self, image: str, activity: Activity) -> str:
        said = ask_image(self._engine, image, "getconf GNU_LIBC_VERSION || ldd --version || /lib*/libc.so.6", activity)
        if not (match := re.search(r"(?:glibc|GLIBC.*\)|GNU libc\)|release version) (\d+\.\d+)", said)):
            raise InfrastructureError(
                "The image has no GNU C library, which programs from conda-forge need.",
                Category.DEPENDENCY,
                hint="Name another `image`, or none.",
            )
        return match[1]


def _beside_template(pattern: str, folder: Path | None, activity: Activity) -> Input:
    with translate_disk_errors():
        members = BuildContext(folder).members(pattern) if folder else None
        if members is None:
            raise InfrastructureError(
                f"The Dockerfile copies {pattern!r}, which is not in the template's folder.",
                hint="Put the file beside the template, or below it, and see that .dockerignore does not list it.",
            )
        snapshot = find_or_pack(members, activity)
    return Input(pattern, digest(snapshot.digest, _LAYOUT), lambda _: snapshot.archive)
