"""What can be told of a step's shell text without running it: its comments, and the axes' variables in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# The parts in which `#` and `$` do not mean what they mean elsewhere.
_PART = re.compile(
    r"""
      \\.
    | (?P<literal>'[^']*')
    | "(?:\\.|[^"\\])*"
    | (?<!<)<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>[A-Za-z_]\w*).*?(?:^\t*(?P=end)$|\Z)
    | (?P<comment>(?<![^\s;&|(])\#[^\n]*)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_VARIABLE = re.compile(r"\bMATRIX_\w+", re.ASCII)
_EXPANDED = re.compile(r"(?<!\\)\$(?:\{[#!]?)?\Z")
_ASKED_FOR = re.compile(r"""(?:["']|printenv\s+|\$(?:ENV)?[({]*)\Z""")
_HAS_DEFAULT = re.compile(r":?[-+=]")
_IS_SET = re.compile(r"=(?!=)")
_RUNS_TEXT = r"(?:sh\s+(?:-\w+\s+)*-\w*c|eval)\s+"
_INNER_SHELL = re.compile(rf"{_RUNS_TEXT}\Z")
_TAKES_IN_VARIABLES = re.compile(r"(?:^|[\s;&|(])(?:source|eval|export\s+\"?\$)|(?:^|[;&|({]|then|do)\s*\.\s", re.M)
_PRINTS_VARIABLES = re.compile(
    r"(?:^|[;&])\s*(?:env|printenv|set)(?:\s*\|+\s*(?:grep|sort|true)[^|>;&\n]*)+(?=$|[;&])", re.M
)
_LOOK_BACK = 40


@dataclass(frozen=True)
class Mention:
    """One occurrence of a `MATRIX_` name in a script."""

    name: str
    is_needed: bool  # the shell puts the value here, and would put nothing if there were none
    may_set: bool  # the script may give it its value here: `NAME=1`, `for NAME in`, `read NAME`
    is_read: bool


def without_comments(script: str) -> str:
    return _PART.sub(lambda part: "" if part["comment"] else part[0], script)


def mentions(script: str) -> Iterator[Mention]:
    """Each `MATRIX_` name outside comments."""
    if "MATRIX_" not in script:
        return
    code = without_comments(script)
    expanded = _PART.sub(_blank_if_literal, code)
    for found in _VARIABLE.finditer(code):
        before = code[max(found.start() - _LOOK_BACK, 0) : found.start()]
        has_dollar = bool(_EXPANDED.search(before))
        has_default = has_dollar and before.endswith("{") and bool(_HAS_DEFAULT.match(code, found.end()))
        is_assigned = not has_dollar and bool(_IS_SET.match(code, found.end()))
        is_bare = not (has_dollar or _ASKED_FOR.search(before))
        yield Mention(
            found[0],
            is_needed=has_dollar and not has_default and expanded[found.start()] != " ",
            may_set=is_assigned or is_bare or (has_default and code.startswith(("=", ":="), found.end())),
            is_read=not is_assigned,
        )


def reads_by_prefix(script: str) -> bool:
    """Whether it takes every `MATRIX_` variable, or puts a name together. To only print them all is not to use them."""
    return bool(re.search(r"\bMATRIX_\b", _PRINTS_VARIABLES.sub("", without_comments(script))))


def takes_in_variables(script: str) -> bool:
    """Whether it can get variables from a file, as with `source`."""
    return bool(_TAKES_IN_VARIABLES.search(without_comments(script)))


def evaluates_text(script: str) -> bool:
    """Whether it can run a variable's value as a command, as with `eval`."""
    return bool(re.search(_RUNS_TEXT, without_comments(script)))


def _blank_if_literal(part: re.Match[str]) -> str:
    before = part.string[max(part.start() - _LOOK_BACK, 0) : part.start()]
    is_literal = part["quote"] or (part["literal"] and not _INNER_SHELL.search(before))
    return " " * len(part[0]) if is_literal else part[0]
