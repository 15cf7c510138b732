"""The names that a source's own Python packages and modules go by, read from its files without running them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from orchestrator.sources.mentions import texts_in_archive
from orchestrator.sources.products import SOURCES

_NOT_THE_PROJECT = re.compile(
    r"(?:^|/)(?:\.cudamatrix|third[_-]?party|3rd[_-]?party|extern(?:als?)?|_?vendor(?:ed)?|_?deps|submodules|tests?)/",
    re.IGNORECASE,
)
# Many projects have modules with the first of these names, and files that are called after the others.
_SHARED_NAMES = {
    *("benchmarks", "build", "conftest", "docs", "examples", "main", "scripts", "setup", "src", "test", "tests"),
    *("tools", "utils"),
}
_DEPENDENCIES = {
    "cmake",
    "cuda",
    "cupy",
    "ninja",
    "numba",
    "numpy",
    "pybind11",
    "pytest",
    "tensorrt",
    "torch",
    "triton",
}

_DISTRIBUTION = {
    "pyproject.toml": r"""^\[(?:project|tool\.poetry)\]\s*$(?:\n(?!\[).*)*?\n\s*name\s*=\s*["']([\w.-]+)""",
    "setup.cfg": r"^name\s*[=:]\s*([\w.-]+)",
    "setup.py": r"""(?i)(?:\b|(?:package|library|project|pkg|dist)_)name\s*=\s*["']([\w.-]+)["']""",
    "PKG-INFO": r"^Name: (\S+)",
}
_EXTENSION = re.compile(r"""Extension\(\s*(?:name\s*=\s*)?["'](\w+)""")
_ENTRY_POINT = re.compile(r"(?:PyInit_|(?:PYBIND11|NB|BOOST_PYTHON)_MODULE\(\s*)(\w+)")
_TARGET = re.compile(r"(?i)(?:_add_module|python3?_add_library|extension_module)\(\s*'?(\w+)|(?<![\w/])(\w+)\.so\b")
_BUILD_SCRIPT = re.compile(r"(?i)(?:gnu)?makefile.*|cmakelists\.txt|meson\.build|.*\.(?:mk|cmake|sh)")
_USES_A_PACKAGE = re.compile(r"^.*(?:\bimport |\bpip3? | -m |find_package).*$", re.MULTILINE)
_IMPORT = re.compile(r"\bfrom (\w+)[\w.]* import\b|\bimport ((?:[\w.]+(?: as \w+)?, *)*[\w.]+)")


@dataclass(frozen=True)
class Project:
    distributions: frozenset[str] = frozenset()  # as pip spells them
    modules: frozenset[str] = frozenset()  # that it certainly makes
    mentioned: frozenset[str] = frozenset()  # the names of its C and CUDA files, and the words of its build scripts
    imported: frozenset[str] = frozenset()

    def __or__(self, other: "Project") -> "Project":
        return Project(
            self.distributions | other.distributions,
            self.modules | other.modules,
            self.mentioned | other.mentioned,
            self.imported | other.imported,
        )


@lru_cache(maxsize=64)
def read_project(archive: Path) -> Project:
    distributions: set[str] = set()
    modules: set[str] = set()
    mentioned: set[str] = set()
    imported: set[str] = set()
    paths = []
    for name, content in texts_in_archive(archive):
        path, text = PurePosixPath(name), os.fsdecode(content)
        is_build_script = bool(_BUILD_SCRIPT.fullmatch(path.name))
        if is_build_script or path.suffix in (".py", ".pyx"):
            imported.update(_imports(text))
        if _NOT_THE_PROJECT.search(name):
            continue
        paths.append(path)
        if path.name in _DISTRIBUTION:
            declared = set(re.findall(_DISTRIBUTION[path.name], text, re.MULTILINE))
            distributions |= declared - _DEPENDENCIES if path.suffix == ".py" else declared  # any call may have `name=`
        if path.suffix == ".py":
            modules.update(_EXTENSION.findall(text))
        elif path.suffix in SOURCES:
            modules.update(_ENTRY_POINT.findall(text))
            mentioned.add(path.stem)
        elif is_build_script:
            own = _USES_A_PACKAGE.sub("", text)
            modules.update("".join(groups) for groups in _TARGET.findall(own))
            mentioned.update(re.findall(r"\w+", own))
    modules = (modules - _DEPENDENCIES).union(_packages(paths), (name.replace("-", "_") for name in distributions))
    return Project(
        frozenset(map(canonicalize_name, distributions)),
        frozenset(modules - _SHARED_NAMES),
        frozenset(mentioned - _SHARED_NAMES - _DEPENDENCIES),
        frozenset(imported),
    )


def _imports(text: str) -> Iterator[str]:
    for origin, listed in _IMPORT.findall(text):
        yield from [origin] if origin else (re.split(r"[. ]", each.strip())[0] for each in listed.split(","))


def _packages(paths: list[PurePosixPath]) -> Iterator[str]:
    """The packages and modules that lie where Python projects keep theirs."""
    tops = {PurePosixPath(), *(path.parent for path in paths if path.name in _DISTRIBUTION)}
    roots = {top / folder for top in tops for folder in ("", "src", "python")}
    roots -= {path.parent for path in paths if path.name == "__init__.py"}
    for path in paths:
        if path.name == "__init__.py" and path.parent.parent in roots:
            yield path.parent.name
        elif path.suffix in (".py", ".pyx") and path.parent in roots and path.stem not in _DEPENDENCIES:
            yield path.stem
