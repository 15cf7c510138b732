"""Raises a C++ standard that the build files name, to the one that a library asks for."""

import re

from orchestrator.rewrites.errors import Error
from orchestrator.rewrites.project import Project
from orchestrator.rewrites.source import Change, Source

_ASKED = re.compile(r"must pass `-std=c\+\+(\d\d)`")
_SETTING = re.compile(
    r"(?:(?:(?<![\w-])--?std|/std|\bcpp_std)[=: ](?:c|gnu)\+\+"
    r"|(?:\b|_)(?:CXX|CUDA)_STANDARD[\s\"=]+|\b(?:cxx|cuda)_std_)"
    r"(?P<year>98|03|0x|1[147yz])\b"
)
_YEARS = {"98": 0, "03": 3, "0x": 11, "1y": 14, "1z": 17}
_OWN_ELEMENT = (
    r"""(?<=[\[,])\s*(["'])FLAG\1\s*,(?:[ \t]*(?=\r?\n))?|,\s*(["'])FLAG\2(?=\s*\])|(?<=\[)(["'])FLAG\3(?=\])"""
)
_LEFT_TO_TORCH = "torch now chooses the standard: C++17 from torch 2.1 on, and C++14 before that."
_FIRST_CUDA = {17: "11", 20: "12"}


def mend(project: Project, errors: list[Error]) -> str:
    wanted = max((int(found[1]) for error in errors if (found := _ASKED.search(error.cause.hint))), default=0)
    for sources in project.build_files(_SETTING):
        notes = [_raise(project, source, wanted) for source in sources]
        if any(note is not None for note in notes):
            return " ".join(dict.fromkeys(filter(None, notes)))
    return ""


def _raise(project: Project, source: Source, wanted: int) -> str | None:
    """The note for a file. None if it has nothing to raise."""
    changes, note = [], None
    for found in _SETTING.finditer(source.code):
        line = source.code[source.line_start(found.start()) : found.start()]
        is_test = re.search(r"\b(?:if|elif|ifn?eq|check_\w+|has_flag)\b[^:]*$|\.(?:remove|replace)\(.?$", line, re.I)
        if is_test or _YEARS.get(found["year"], int(re.sub(r"\D", "", found["year"]))) >= wanted:
            continue
        # CUDA 11 has no C++20, and torch passes the standard that it needs if the build names none.
        if wanted >= 20 and "cpp_extension" in source.code and (removal := _removal(source, found)):
            changes.append(removal)
            note = _LEFT_TO_TORCH
        else:
            changes.append(Change(*found.span("year"), str(wanted)))
            first = _FIRST_CUDA.get(wanted)
            note = note or (f"nvcc knows C++{wanted} from CUDA {first} on." if first else "")
    project.change(source, changes)
    return note


def _removal(source: Source, flag: re.Match[str]) -> Change | None:
    """The change that takes a flag out of a Python list."""
    if re.search(r"(?:-Xcompiler|--compiler-options)\W+\Z", source.code[: flag.start()]):  # it would take the next one
        return None
    for found in re.finditer(_OWN_ELEMENT.replace("FLAG", re.escape(flag[0])), source.code):
        if found.start() <= flag.start() < found.end():
            start, end = found.span()
            if source.code[source.line_start(flag.start()) : source.line_end(flag.end())].strip() == found[0].strip():
                return Change(source.line_start(flag.start()), source.next_line(flag.end()), "")
            if found[1]:  # it keeps the space or the comment before it, and takes the space after it
                start, end = flag.start() - 1, end + source.text.startswith(" ", end)
            return Change(start, end, "")
    return None
