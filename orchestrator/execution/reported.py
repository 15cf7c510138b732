"""What a cell is told of a bug report's error, and what it sees of the code that has the error.

A matrix that was drafted from a report has one variable for that. It lists places as `NAME:LINE`, with line 0 for a
whole source or object, and then the words of the error.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from orchestrator.compilers.ledger import CompilerCall

VARIABLE = "CUDAMATRIX_REPORTED"
NOTE = "the places and words of the reported error, which the cells look out for"
_MAX_WORDS = 100
_NAME = re.compile(r"[\w.+-]+", re.ASCII)
_BEFORE_THE_MESSAGE = re.compile(r".*?(?:error(?: #\S+)? ?: |(?=undefined (?:reference|symbol)))")
_ASIDE = re.compile(r"; did you mean.*|\{aka [^}]*\}|\(aka '[^']*'\)")
_QUOTED = re.compile(r"['\"`\u2018]([^'\"\u2019]+)['\"\u2019]")


def describe(places: Iterable[tuple[str, int]], lines: Iterable[str]) -> str:
    """The variable's value for these files with their line numbers, and these error lines. All of it is plain words."""
    names = ((posixpath.basename(file), row) for file, row in places)
    words = [f"{name}:{row}" for name, row in names if _NAME.fullmatch(name)]
    words += [word for line in lines for word in _telling_words(line)]
    return " ".join(list(dict.fromkeys(words))[:_MAX_WORDS])


def is_reported(line: str, variables: Mapping[str, str]) -> bool:
    """Whether the reporter had an error about the same things."""
    words = set(_telling_words(line))
    return bool(words) and words <= set(variables.get(VARIABLE, "").split())


def compiled_places(
    log: bytes, calls: Sequence[CompilerCall], variables: Mapping[str, str], work: str
) -> Iterator[str]:
    """Each place that was compiled, as `PATH:LINE`. A file outside the work folder has only a slash and its name."""
    wanted = variables.get(VARIABLE, "").split()
    seen = [line.partition(" ")[::2] for line in os.fsdecode(log).splitlines()]
    seen += [("0", call.output) for call in calls if f"{posixpath.basename(call.output)}:0" in wanted]
    for row, file in dict.fromkeys(seen):
        path = posixpath.relpath(file, work)
        yield f"/{posixpath.basename(path)}:{row}" if path.startswith("../") else f"{path}:{row}"


def _telling_words(line: str) -> list[str]:
    """The names that an error quotes, or else all the words of its message."""
    message = _ASIDE.sub("", _BEFORE_THE_MESSAGE.sub("", line, count=1))
    return re.findall(r"[A-Za-z_]\w*", " ".join(_QUOTED.findall(message)) or message, re.ASCII)
