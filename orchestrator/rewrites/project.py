"""The files of the project, and which of them a log means."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from orchestrator.rewrites.errors import Error, Place
from orchestrator.rewrites.source import Change, Source, is_build_file, is_c_family

_INSTALLED = re.compile(r"(?:site|dist)-packages/|^/usr/(?:local/)?(?:include|lib|cuda)|^/opt/cudamatrix/|/prefixes/")
_VENDORED = re.compile(r"(?:^|/)(?:third.?party|3rd.?party|extern(?:al)?s?|vendor|_?deps)/[^/]+/", re.I)
_PATH = re.compile(r"(?<![\w./+-])[\w./+-]+\.(?:cu|cpp|cc|cxx|c)\b")
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?((?:.*\\\r?\n)*.*)", re.M)
_SIDE_EFFECT = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=|\b(?!size\b|sizeof\b)\w+\s*\(")
_FOLDER = re.compile(r"Entering directory ['`](.*)'")


class Project:
    """The project's files, as the rules so far have left them."""

    def __init__(self, files: Mapping[str, bytes], log: list[str]) -> None:
        self.log = log
        self._files = files
        self._opened: dict[str, Source] = {}
        self._changed: dict[str, Source] = {}
        self._functions: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        for path in sorted(files):
            self._by_name.setdefault(posixpath.basename(path), []).append(path)

    @property
    def paths(self) -> list[str]:
        return [path for paths in self._by_name.values() for path in paths]

    def open(self, path: str) -> Source:
        if path not in self._opened:
            self._opened[path] = Source(path, self._files[path])
        return self._opened[path]

    def change(self, source: Source, changes: Iterable[Change]) -> None:
        before = source.text
        source.apply(changes)
        if source.text != before:
            self._changed[source.path] = source

    def take_changes(self) -> dict[str, bytes]:
        """The files that have changed since the last call."""
        changed, self._changed = self._changed, {}
        return {path: source.content for path, source in sorted(changed.items())}

    def blamed(self, errors: Iterable[Error]) -> dict[str, set[int]]:
        """The lines of each of the project's files that the errors name."""
        lines: dict[str, set[int]] = {}
        for place in (place for error in errors for place in error.places):
            if source := self.find(place):
                lines.setdefault(source.path, set()).add(place.line)
        return lines

    def find(self, place: Place) -> Source | None:
        """The file that a compiler means. Where several have that name, the line that it quotes decides."""
        paths = self._meant(place.file)
        if len(paths) > 1:
            paths = [path for path in paths if self._has_line(path, place)] or paths
        if len(paths) > 1:
            paths = [path for path in paths if any(self._is_in(path, folder) for folder in self._entered)]
        return self.open(paths[0]) if len(paths) == 1 else None

    def sources(self, blamed: Iterable[str] = ()) -> Iterator[Source]:
        """The C, C++ and CUDA files. A copy of another project is left out, unless an error is in it."""
        wanted = {None, *map(_vendored_folder, blamed)}
        return (self.open(path) for path in self.paths if is_c_family(path) and _vendored_folder(path) in wanted)

    def build_files(self, holding: re.Pattern[str]) -> list[list[Source]]:
        """The build files that have a pattern: those above the sources that the log names, and then the others."""
        sources = [self.open(path) for path in self.paths if is_build_file(path)]
        found = [source for source in sources if holding.search(source.text)]
        compiled = {path for named in set(_PATH.findall("\n".join(self.log))) for path in self._meant(named)}
        near = [each for each in found if any(path.startswith(_folder(each.path)) for path in compiled)]
        others = [each for each in found if each not in near]
        own = [each for each in others if not _vendored_folder(each.path)]
        return [near, own, [each for each in others if each not in own]]

    @cached_property
    def macros(self) -> dict[str, list[str]]:
        """The bodies of the project's macros, by their names."""
        found: dict[str, list[str]] = {}
        for source in self.sources():
            for macro in _DEFINE.finditer(source.text):
                found.setdefault(macro[1], []).append(re.sub(r"/\*.*?\*/|//.*", "", macro[3]))
        return found

    def expansion(self, code: str) -> str:
        """All that the project's macros may bring into this code."""
        seen: set[str] = set()
        bodies = [code]
        for body in bodies:
            names = (self.macros.keys() & set(re.findall(r"\w+", body))) - seen
            seen |= names
            bodies += (each for name in names for each in self.macros[name])
        return "\n".join(bodies[1:])

    def may_repeat(self, source: Source, start: int, end: int) -> bool:
        """Whether no macro hides a side effect in an expression: in its body, or in what it is given."""
        code = source.code[start:end]
        around = (macro for macro in _DEFINE.finditer(source.text) if macro.start() <= start < macro.end())
        parameters = {name for macro in around for name in re.findall(r"\w+", macro[2] or "")}
        return parameters.isdisjoint(re.findall(r"\w+", code)) and not _SIDE_EFFECT.search(self.expansion(code))

    def functions(self, name: str) -> list[str]:
        """For each function or method of this name that the project defines, the `#if` conditions that it is under."""
        if name not in self._functions:
            pattern = re.compile(rf"\b{name}\s*\([^;{{}}()]*\)[\s\w]*\{{")
            holding = (source for source in self.sources() if name in source.text)
            self._functions[name] = [
                " ".join(test for _, test in each.conditions(found.start()))
                for each in holding
                for found in pattern.finditer(each.code)
            ]
        return self._functions[name]

    @cached_property
    def _entered(self) -> list[str]:
        return [found[1] for line in self.log if (found := _FOLDER.search(line))]

    def _meant(self, named: str) -> list[str]:
        """The files that a log's path may be. It may be relative to any folder, or in a copy of the project."""
        named = re.sub(r"^(?:\.\./)+", "", posixpath.normpath(named))
        paths = self._by_name.get(posixpath.basename(named), [])
        if _INSTALLED.search(named):
            return []
        if not named.startswith("/"):  # from the build's folder, which may be anywhere
            fitting = [path for path in paths if f"/{path}".endswith(f"/{named}")]
        else:
            fitting = sorted((path for path in paths if named.endswith(f"/{path}")), key=len)[-1:]
        shared = {path: _shared_end(path, named) for path in paths}
        # pip and CMake may build in a copy of a subfolder.
        return fitting or [path for path in paths if shared[path] == max(shared.values())]

    def _has_line(self, path: str, place: Place) -> bool:
        lines = self._files[path].split(b"\n")[place.line - 1 : place.line]
        return any(line.decode(errors="replace").split() == place.quoted.split() for line in lines)

    @staticmethod
    def _is_in(path: str, folder: str) -> bool:
        return f"{folder}/".endswith(f"/{_folder(path)}") and "/" in path


def _shared_end(one: str, other: str) -> int:
    """How many names two paths have in common at their ends."""
    return posixpath.commonpath([f"/{'/'.join(path.split('/')[::-1])}" for path in (one, other)]).count("/")


def _folder(path: str) -> str:
    """The folder that a build file speaks for, with its slash. CMake's modules speak for the one above."""
    return re.sub(r"(?i)(?:(?<=/)|^)cmake/.*", "", path[: path.rfind("/") + 1])


def _vendored_folder(path: str) -> str | None:
    found = _VENDORED.search(path)
    return path[: found.end()] if found else None
