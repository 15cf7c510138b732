"""Tells what an earlier build left in a folder from what a build starts with."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu")
HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")

_OBJECTS = (".o", ".obj", ".lo", ".ptx", ".cubin", ".fatbin", ".gch", ".pch")
_LIBRARY = re.compile(r"\.(?:a|so(?:\.\d+)*)$")
_MAGIC = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")
# A symbol table, which lies near the end, names each file that was compiled. nvcc's copies have longer names.
_TAIL = 4 << 20
_ENDING = re.compile(rb"\.(?:cudafe1\.cpp|c|cc|cpp|cxx|cu)\0")
_NVCC_COPY = re.compile(r"(?:tmpxft_\w+-\d+_)?(.+?)(?:\.compute_\w+)?\.cudafe1\.cpp")
_DEPENDENCY_RULE = re.compile(rb"\S+\.o\b[^:\n]*:")

# A build tool's records hold the paths and the compilers of the place where they were made.
_BUILD_FOLDER_SIGNS = ("CMakeCache.txt", "meson-private", ".ninja_log")
_BUILD_FILES = ("CMakeLists.txt", "meson.build", "setup.py", "pyproject.toml", "configure.py")
_RECORDS = ("CMakeCache.txt", "CMakeFiles", "cmake_install.cmake", ".ninja_log", ".ninja_deps")
_PYTHON_PRODUCT = re.compile(r"(?:.*/)?(?:__pycache__|build/(?:(?:lib|temp|bdist)\.[^/]+)|dist/[^/]+\.(?:whl|egg))")


def is_build_output(name: str, path: Path) -> bool:
    """Whether this is a build folder, a record of a build tool, a virtual environment or a Python build's output."""
    if path.name in _RECORDS or _PYTHON_PRODUCT.fullmatch(name):
        return True
    if not path.is_dir() or path.is_symlink() or not os.access(path, os.R_OK):
        return False
    children = os.listdir(path)
    if any(child in _BUILD_FILES for child in children):
        return False
    if "pyvenv.cfg" in children or "conda-meta" in children:
        return True
    is_handwritten = "CMakeCache.txt" not in children and any(child.endswith(SOURCES) for child in children)
    return any(sign in children for sign in _BUILD_FOLDER_SIGNS) and not is_handwritten


def compiled_files(members: Mapping[str, Path]) -> dict[str, bool]:
    """Each compiled file, and whether it was built from these sources. If not, it may be a vendor's library."""
    sources = {PurePosixPath(name).name for name in members if name.endswith((*SOURCES, *HEADERS))}
    stems = {name.partition(".")[0] for name in sources}
    compiles = any(name.endswith((*SOURCES, ".pyx")) for name in members)
    found = {}
    for name, path in members.items():
        with suppress(FileNotFoundError):
            if name.endswith(".d"):
                if _DEPENDENCY_RULE.match(_head(path)):
                    found[name] = True
            elif name.endswith(_OBJECTS):
                found[name] = path.name.partition(".")[0] in stems or not sources.isdisjoint(_compiled_from(path))
            elif _is_binary(path):
                found[name] = (compiles and _is_python_module(path)) or not sources.isdisjoint(_compiled_from(path))
    return found


def _is_binary(path: Path) -> bool:
    is_likely = _LIBRARY.search(path.name) or path.lstat().st_mode & stat.S_IXUSR
    return bool(is_likely) and _head(path).startswith(_MAGIC)


def _is_python_module(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".so" and b"\0PyInit_" + os.fsencode(path.name.partition(".")[0]) in file.read(_TAIL)


def _head(path: Path) -> bytes:
    if not stat.S_ISREG(path.lstat().st_mode):
        return b""
    with path.open("rb") as file:
        return file.read(512)


def _compiled_from(path: Path) -> Iterator[str]:
    """The names of source files in a binary that is not stripped."""
    if not _head(path):
        return
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL, 0))
        tail = file.read()
    for ending in _ENDING.finditer(tail):
        name = os.fsdecode(tail[max(ending.start() - 255, 0) : ending.end() - 1].rpartition(b"\0")[2])
        yield f"{copy[1]}.cu" if (copy := _NVCC_COPY.fullmatch(name)) else name
