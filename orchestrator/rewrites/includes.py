"""Adds the header of a name that the code used to get in passing, from another header."""

import re

from orchestrator.rewrites.errors import Error
from orchestrator.rewrites.project import Project
from orchestrator.rewrites.source import Change, Source

_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*([<\"])([^>\"\n]*)", re.M)
_PREAMBLE = re.compile(
    r"(?:\s*#[ \t]*pragma[ \t]+once\b)?"
    r"(?:\s*#[ \t]*if(?:ndef|[ \t]*![ \t]*defined)[ \t(]*(\w+)\)?\s*#[ \t]*define[ \t]+\1\b)?"
)
_C_HEADERS = ("cassert", "cfloat", "climits", "cstddef", "cstdint", "cstdio", "cstdlib", "cstring")
_SUGGESTED = re.compile(r"note: .*(?:is defined in header|did you forget to .#include) .?<([\w./]+)>")


def mend(project: Project, errors: list[Error]) -> None:
    has_c = any(path.endswith(".c") for path in project.paths)
    for error in errors:
        header = _header(error)
        # A name in a macro's body is the business of the file that defines the macro.
        place = error.places[0] if error.places else None
        if not (header and place and (source := project.find(place))):
            continue
        may_be_c = source.path.endswith(".c") or (has_c and source.path.endswith(".h"))
        if header in _C_HEADERS and may_be_c and "std" not in re.findall(r"\w+", error.cause.line):
            header = f"{header[1:]}.h"
        project.change(source, include(source, header, source.position(place.line)))


def include(source: Source, header: str, use: int) -> list[Change]:
    """The change that includes a header before its first use, unless the file does."""
    earlier = _includes_before(source, use)
    if any(found[2] == header for found in earlier):
        return []
    line = f"#include <{header}>"
    # It goes with those of its library, in their order. No header goes before the first, which may have to be first.
    library = header.rpartition("/")[0].partition("/")[0]
    alike = [each for each in earlier if each[1] == "<" and each[2].rpartition("/")[0].partition("/")[0] == library]
    anchor = next((each for each in reversed(alike) if each[2] < header), alike[-1] if alike else None)
    return [_below(source, anchor.end(), line) if anchor else after_includes(source, line, use)]


def after_includes(source: Source, text: str, use: int, *, is_apart: bool = False) -> Change:
    """The change that puts lines at the top of a file, below its includes."""
    if earlier := _includes_before(source, use):
        return _below(source, earlier[-1].end(), "\n" * is_apart + text)
    preamble = _PREAMBLE.match(source.code, 0, use)
    if preamble and preamble[0] and _holds(source, preamble.end(), use):
        return _below(source, preamble.end(), f"\n{text}")
    # A comment at the very top is the file's own. One right above the first code belongs to that code.
    first = source.line_start(len(source.code) - len(source.code.lstrip()))
    gaps = [gap.end() for gap in re.finditer(r"(?:\*/|//[^\n]*)[ \t\r]*\n[ \t\r]*\n", source.text[:first])]
    start = gaps[0] if gaps else source.line_start(0)
    return Change(start, start, f"{text}\n\n")


def _header(error: Error) -> str | None:
    if (error.cause.breakage or "").startswith("include:"):
        return (error.cause.breakage or "").removeprefix("include:")
    return next((found[1] for line in error.below if (found := _SUGGESTED.search(line))), None)


def _includes_before(source: Source, use: int) -> list[re.Match[str]]:
    """The includes that are outside any braces, and that are read whenever the use is."""
    found = _INCLUDE.finditer(source.code, 0, use)
    return [
        each
        for each in found
        if _holds(source, each.start(), use) and not any(True for _ in source.brackets(each.start()))
    ]


def _holds(source: Source, at: int, use: int) -> bool:
    """Whether a line is compiled wherever the use is."""
    outer = source.conditions(at)
    return source.conditions(use)[: len(outer)] == outer


def _below(source: Source, at: int, text: str) -> Change:
    end = source.line_end(at)
    if "/*" in (rest := source.text[at:end]) and "*/" not in rest:  # the comment goes on
        end = source.line_end(source.text.index("*/", end))
    return Change(end, end, f"\n{text}")
