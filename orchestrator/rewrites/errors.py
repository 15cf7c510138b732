"""Every error in the output of a failed step, each with its diagnosis and the places that it names."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

from orchestrator.diagnosis.lines import unstamped
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.diagnosis.reader import diagnose
from orchestrator.support.text import TERMINAL_CODE

_MAX_DIAGNOSES = 300
_BELOW = 40  # the lines of a message, with its notes
_PLACE = re.compile(r"(?P<file>[^\s:(][^:]*?\.[\w+]+)(?::(?P<line>\d+)(?::\d+)?|\((?P<bracketed>\d+)\)): ")
_ERROR = re.compile(r"(?:fatal |catastrophic )?error\b|nvcc fatal|CMake Error|\S*ld: cannot find")
_NEXT_MESSAGE = re.compile(r".*: (?:fatal |catastrophic )?(?:error|warning)\b|\d+ errors? |FAILED: |\[\d+/")
_MACRO_NOTE = re.compile(r"note: (?:in (?:expansion|definition) of macro|expanded from macro)")
_GUTTER = re.compile(r"\d+ \|")


class Place(NamedTuple):
    """A line of a file, as a compiler names it."""

    file: str
    line: int
    quoted: str  # the line's text, if the compiler shows it


@dataclass(frozen=True)
class Error:
    """One message of a compiler or a build tool."""

    cause: Diagnosis
    places: tuple[Place, ...] = ()  # its own, then those of the macros that led to it
    below: tuple[str, ...] = ()


def lines_of(log: str) -> list[str]:
    plain = re.sub(TERMINAL_CODE, "", log).encode(errors="replace")
    return [unstamped(raw).strip() for raw in plain.splitlines()]


def read_errors(lines: list[str], cause: Diagnosis) -> list[Error]:
    """The errors, starting with the step's own cause."""
    errors = [Error(cause, tuple(_places([cause.line])))]
    diagnoses: dict[str, Diagnosis] = {}
    for index, line in enumerate(lines):
        place = _PLACE.match(line)
        message = line[place.end() :] if place else line
        if not _ERROR.match(message):
            continue
        below = list(takewhile(lambda text: not _NEXT_MESSAGE.match(text), lines[index + 1 : index + _BELOW]))
        # nvcc does not name the function whose arguments it refuses, and only shows the source.
        key = " ".join([place["file"] if place else "", message, *(below[:1] if "argument" in message else ())])
        if key not in diagnoses:
            if len(diagnoses) == _MAX_DIAGNOSES:
                continue
            diagnoses[key] = diagnose(io.BytesIO("\n".join([line, *below[:6], ""]).encode()), is_pasted=False)
        errors.append(Error(replace(diagnoses[key], line=line), tuple(_places([line, *below])), tuple(below)))
    return errors


def _places(message: list[str]) -> Iterator[Place]:
    for index, (line, following) in enumerate(zip(message, [*message[1:], ""], strict=True)):
        found = _PLACE.match(line)
        if found and (index == 0 or _MACRO_NOTE.match(line, found.end())):
            yield Place(found["file"], int(found["line"] or found["bracketed"]), _GUTTER.sub("", following, 1).strip())
