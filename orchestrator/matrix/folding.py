"""Scripts that lack their `|`. YAML joins such lines with spaces, so a command becomes the arguments of another."""

import re
from collections.abc import Sequence

from orchestrator.matrix.nodes import Join
from orchestrator.matrix.scripts import without_comments

_ENDS_OPEN = re.compile(r"(?:[;&|({]|(?:^|;)\s*(?:then|do|else))$")
_STARTS_AS_A_SEQUEL = re.compile(r"--?\w|-- |&&|[|;)]|\d?[<>]")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_SEPARATOR = re.compile(r"&&|[;|]")
_PREAMBLE = re.compile(r"^\s*(?:(?:\w+=\S*|sudo)\s+)*")

# Commands that never take another command as their arguments.
_BUILT_IN = re.compile(r"echo|printf|cd|export|set|unset|source|true|false|:|exit|test|\[\[?|mkdir")
_TOOL = re.compile(
    r"c?make|ctest|ninja|meson|nvcc|gcc|g\+\+|cc|c\+\+|python[\d.]*|pip3?|pytest|git|cudamatrix-smoke|nvidia-smi"
    r"|apt|apt-get|yum|dnf|wget|curl|tar|unzip|ls|cp|mv|rm|ln|cat|sed|grep|chmod|touch|patch|diff|df"
)
# Commands that are no use as the arguments of any other.
_ONLY_FIRST = re.compile(r"echo|printf|cd|export|unset|exit|\[\[?")
# A tool's name may also be a package or a target, but not with one of these after it.
_TOOL_ARGUMENT = re.compile(r"-.*|install|build|test|check|all|\.{1,2}|.*\.(?:py|cu|c|cc|cpp)")
_OPTION_THAT_MAY_TAKE_A_VALUE = re.compile(r"-[A-Za-z-]+")

# Of a longer command, only this much of each end is looked at.
_ENOUGH = 500
# PyYAML ends a line at the first space beyond this column.
_DUMPED_WIDTH = 80


def lost_line(joins: Sequence[Join]) -> Join | None:
    """The first join after which a command of its own would be lost.

    With `>` or quotes the lines are said to be one command, which is doubted only on clear evidence.
    """
    command, is_by_hand = "", not all(map(_was_wrapped_by_a_program, joins))
    for join in joins:
        before = join.before.strip()
        so_far = f"{command} {before}" if join.follows_another else before
        command = _SEPARATOR.split(_QUOTED.sub("_", so_far))[-1]
        if len(command) > 2 * _ENOUGH:
            command = f"{command[:_ENOUGH]} {command[-_ENOUGH:]}"
        if is_by_hand and (before.endswith("\\") or without_comments(before) != before):
            return join
        if _ENDS_OPEN.search(before) or _STARTS_AS_A_SEQUEL.match(join.after):
            continue
        if _starts_a_command(command, join.after) or (join.is_plain and is_by_hand):
            return join
    return None


def _was_wrapped_by_a_program(join: Join) -> bool:
    width = join.column + len(join.before)
    return not join.starts_below and join.column + join.before.rfind(" ") <= _DUMPED_WIDTH < width


def _starts_a_command(command: str, line: str) -> bool:
    """Whether `line` is clearly not more arguments of `command`."""
    so_far, words = _PREAMBLE.sub("", command).split(), _PREAMBLE.sub("", line).split()
    if not (so_far and words) or command.count('"') % 2 or command.count("'") % 2:
        return False
    first, (word, *arguments) = so_far[0], words
    is_known = bool(_BUILT_IN.fullmatch(word) or _TOOL.fullmatch(word) or word in ("sh", "bash"))
    if _BUILT_IN.fullmatch(first):
        return is_known or (word.startswith("./") and first != "mkdir")
    if _OPTION_THAT_MAY_TAKE_A_VALUE.fullmatch(so_far[-1]) and so_far[-1] not in ("-j", "-q", "-v"):
        return False
    if not _TOOL.fullmatch(first):  # it may be one that runs another, as `timeout` does
        return bool(_ONLY_FIRST.fullmatch(word)) or (word == first and "=" not in first)
    if word.startswith("./"):
        return first == "make" or word[2:] in so_far or word in so_far
    if word == "test":
        return bool(arguments) and first not in ("make", "ninja", "cmake", "pytest")
    if "install" in so_far and not _BUILT_IN.fullmatch(word):
        return is_known and bool(arguments) and bool(_TOOL_ARGUMENT.fullmatch(arguments[0]))
    return is_known
