"""Finds the files of a source that could read a `MATRIX_` variable. Prose, comments and look-alikes cannot."""

import mmap
import re
import tarfile
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from orchestrator.matrix.model import Matrix

_PROSE = re.compile(
    r"(?!cmakelists\.txt).*\.(?:md|markdown|rst|adoc|txt|html|log|orig|bak|swp)|.*~|readme|changelog|news|notes|todo"
)
_C_FAMILY = {".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".cuh", ".inl", ".rs", ".go", ".java"}
# In these, MATRIX_SIZE is a constant of the program's own, unless it is in a string.
_PROGRAMS = {*_C_FAMILY, ".py", ".pyx"}
_IN_A_STRING = re.compile(r"""(?:["']|\$[({]?|\benv\.)\^?\Z""")
_QUOTED = re.compile(r""""[^"]*"?|'[^']*'?""")
_HASH_COMMENT = re.compile(r"(?:^|\s)#(?!define|cmakedefine|if|elif|include|pragma|error)")
_C_COMMENT = re.compile(r"//|/\*(?!.*\*/)|^\s*\*\s")
_TOP_LEVEL_KEY = re.compile(rb"""^ ?["']?(matrix|build)["']?:""", re.MULTILINE)
_LONGEST_LINE = 1000


def found_in(archive: Path, names: Collection[str], matrix: Matrix, *, to_set: Collection[str]) -> set[str]:
    """Those of the variables that a file in a tar reads. For the ones in `to_set`, setting counts too."""
    found: set[str] = set()
    with archive.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        # One quick pass settles the usual case, in which no file has the name.
        present = {name for name in names if data.find(name.encode()) >= 0}
        with tarfile.open(fileobj=file, mode="r:") as tar:
            while present - found and (member := tar.next()):
                start, end = member.offset_data, member.offset_data + member.size
                here = [name for name in present - found if data.find(name.encode(), start, end) >= 0]
                if here:
                    path, content = PurePosixPath(member.name), memoryview(data)[start:end]
                    with content:
                        if _can_run(path, content, matrix):
                            found.update(name for name in here if uses(content, name, path.suffix, name in to_set))
    return found


def uses(content: bytes | memoryview, name: str, suffix: str = "", may_set: bool = False) -> bool:
    """Whether a file with this suffix has the variable outside its comments."""
    comment = _C_COMMENT if suffix in _C_FAMILY else _HASH_COMMENT
    for before, is_set in _lines_up_to(content, name):
        if before[-1:].isalnum() or before.endswith("_") or comment.search(_QUOTED.sub("", before)):
            continue
        is_expanded = before.endswith(("$", "${"))
        if may_set or ((is_expanded or not is_set) and (suffix not in _PROGRAMS or _IN_A_STRING.search(before))):
            return True
    return False


def _lines_up_to(content: bytes | memoryview, name: str) -> Iterator[tuple[str, bool]]:
    """For each place that has the name, what precedes it on its line, and whether `=` follows."""
    for match in re.finditer(rf"{name}\b(=(?!=))?".encode(), content):
        before = bytes(content[max(match.start() - _LONGEST_LINE, 0) : match.start()])
        yield re.split(rb"[\n\0]", before)[-1].decode(errors="replace"), bool(match[1])


def _can_run(path: PurePosixPath, content: memoryview, matrix: Matrix) -> bool:
    """False for prose, for matrix files, and for the files of git and of CI services, unless a step names them."""
    if ".git" in path.parts or path.name == matrix.file.name:
        return False
    is_yaml = path.suffix in (".yaml", ".yml")
    if is_yaml and len(set(_TOP_LEVEL_KEY.findall(content))) == 2:
        return False
    is_for_ci = path.parts[0] == ".github" or (is_yaml and path.parts[0].startswith("."))
    if is_for_ci or _PROSE.fullmatch(path.name.lower()):
        named = path.parts[0] if is_for_ci and not is_yaml else path.name
        return any(named in command for command in matrix.commands)
    return True
