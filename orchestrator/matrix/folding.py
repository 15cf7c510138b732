"""Scripts that lack their `|`. YAML joins such lines with spaces, so a command becomes the arguments of another."""

import re
from collections.abc import Sequence

from orchestrator.matrix.nodes import Join
from orchestrator.matrix.scripts import without_comments

_ENDS_OPEN = re.compile(r"(?:[;&|({]|(?:^|;)\s*(?:then|do|else))$")
_STARTS_AS_A_SEQUEL = re.compile(r"--?\w|-- |&&|[|;)]|\d?[<>]")
_SEPARATOR = re.compile(r"&&|[;|]")
_ASSIGNMENTS = re.compile(r"^\s*(?:\w+=\S*\s+)*")

# Commands that never take another command as their arguments.
_BUILT_IN = re.compile(r"echo|printf|cd|export|set|unset|source|true|false|:|exit|test|\[\[?|mkdir")
_TOOL = re.compile(r"c?make|ctest|ninja|meson|nvcc|gcc|g\+\+|cc|c\+\+|python[\d.]*|pip3?|pytest|git|cudamatrix-smoke")
# A tool's name may also be a package or a target, but not with one of these after it.
_TOOL_ARGUMENT = re.compile(r"-.*|install|build|test|check|all|\.{1,2}|.*\.(?:py|cu|c|cc|cpp)")
_OPTION_THAT_MAY_TAKE_A_VALUE = re.compile(r"-[A-Za-z-]+")

# PyYAML ends a line at the first space beyond this column.
_DUMPED_WIDTH = 80


def lost_line(joins: Sequence[Join]) -> Join | None:
    """The first join after which a command of its own would be lost.

    With `>` or quotes the lines are said to be one command, which is doubted only on clear evidence.
    """
    command = ""
    for join in joins:
        before = join.before.strip()
        command = _SEPARATOR.split(f"{command} {before}" if join.follows_another else before)[-1]
        if before.endswith("\\") or without_comments(before) != before:
            return join
        if _ENDS_OPEN.search(before) or _STARTS_AS_A_SEQUEL.match(join.after):
            continue
        if _starts_a_command(command, join.after) or (join.is_plain and not _was_wrapped_by_a_program(join)):
            return join
    return None


def _was_wrapped_by_a_program(join: Join) -> bool:
    width = join.column + len(join.before)
    return join.column + join.before.rfind(" ") <= _DUMPED_WIDTH < width


def _starts_a_command(command: str, line: str) -> bool:
    """Whether `line` is clearly not more arguments of `command`."""
    so_far, (word, *arguments) = _ASSIGNMENTS.sub("", command).split(), line.split()
    if not so_far or command.count('"') % 2 or command.count("'") % 2:
        return False
    if _BUILT_IN.fullmatch(so_far[0]):
        return bool(_BUILT_IN.fullmatch(word) or _TOOL.fullmatch(word) or (word[:2] == "./" and so_far[0] != "mkdir"))
    if not _TOOL.fullmatch(so_far[0]) or (_OPTION_THAT_MAY_TAKE_A_VALUE.fullmatch(so_far[-1]) and so_far[-1] != "-j"):
        return False
    if word.startswith("./"):
        return so_far[0] == "make" or word[2:] in so_far or word in so_far
    if _BUILT_IN.fullmatch(word):
        return word != "test" or (bool(arguments) and so_far[0] not in ("make", "ninja", "cmake", "pytest"))
    if _TOOL.fullmatch(word):
        return "install" not in so_far or (bool(arguments) and bool(_TOOL_ARGUMENT.fullmatch(arguments[0])))
    return False
