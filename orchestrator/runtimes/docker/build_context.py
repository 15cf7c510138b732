"""The files of a template's folder that a COPY or an ADD takes, chosen as `docker build` chooses them."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from docker.utils.build import Pattern
from docker.utils.fnmatch import fnmatchcase

from orchestrator.support.cache import cache_root
from orchestrator.support.files import RESULTS_MARKER

IGNORE_FILE = ".dockerignore"


class BuildContext:
    """A template's folder, with its .dockerignore."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._cache = cache_root()
        file = folder / IGNORE_FILE
        lines = file.read_text("utf-8-sig", "surrogateescape").splitlines() if file.is_file() else []
        patterns = (Pattern(line.strip()) for line in lines if not line.startswith("#"))
        self._patterns = [pattern for pattern in patterns if pattern.dirs]

    def members(self, pattern: str) -> dict[str, Path] | None:
        """Files, links and empty folders by name, or None if nothing matches.

        A link that is named is followed, unless it leads out of the folder.
        """
        names = [PurePosixPath()]
        for part in PurePosixPath(pattern.strip("/")).parts:
            wanted = part.replace("[^", "[!")
            names = [name / child for name in names for child in fnmatch.filter(_children(self._folder / name), wanted)]
        paths = {name: Path(os.path.realpath(self._folder / name)) for name in names}
        inside = {name: path for name, path in paths.items() if path.exists() and path.is_relative_to(self._folder)}
        found = dict(member for name, path in inside.items() for member in self._walk(name, path))
        return found if found or names == [PurePosixPath()] else None

    def _walk(self, name: PurePosixPath, path: Path) -> Iterator[tuple[str, Path]]:
        ignored = self._is_ignored(name)
        if path.is_symlink() or not path.is_dir():
            if not ignored:
                yield str(name), path
        elif not name.parts or not (path == self._cache or os.path.lexists(path / RESULTS_MARKER)):
            enter = not ignored or any(pattern.exclusion for pattern in self._patterns)
            children = _children(path) if enter else []
            inside = [member for child in children for member in self._walk(name / child, path / child)]
            yield from inside
            if name.parts and not (inside or ignored):  # an empty folder
                yield str(name), path

    def _is_ignored(self, name: PurePosixPath) -> bool:
        """The last pattern to match it, or a folder above it, decides. The SDK's own `matches` ignores case."""
        lineage = [str(each) for each in (name, *name.parents) if each.parts]
        for pattern in reversed(self._patterns):
            if any(fnmatchcase(each, pattern.cleaned_pattern) for each in lineage):
                return not pattern.exclusion
        return False


def _children(folder: Path) -> list[str]:
    return sorted(set(os.listdir(folder)) - {".git"}) if folder.is_dir() else []
