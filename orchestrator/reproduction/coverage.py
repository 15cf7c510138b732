"""Whether a cell that passed has built the code that failed for the reporter. In doubt it has not."""

import re
from dataclasses import dataclass, replace
from posixpath import basename

from orchestrator.errors import Category
from orchestrator.reproduction.comparison import is_same_file
from orchestrator.reproduction.messages import Message
from orchestrator.store.records import Compiles

_SOURCE = r"[\w./+-]*\w\.(?:cu|cpp|cxx|cc|c)"
_OBJECT = r"[\w./+-]*\w\.o"
# How compilers, linkers and build tools name the source or the object that they failed at.
_FAILED_AT = re.compile(
    rf"errors? detected in the compilation of \"({_SOURCE})\"|(?<![\w./+-])({_SOURCE}):\(\.\w"
    rf"|(?:FAILED: (?:\[code=\d+\] )?|\*\*\* \[(?:\S+:\d+: )?)({_OBJECT})\b|(?<![\w./+-])({_OBJECT}): [Ii]n function"
)
# The source that led to a message, which may be only a warning.
_LED_THERE = re.compile(
    rf"(?:\bfrom |\bat line \d+ of )({_SOURCE})(?![.\w])|(?<![\w./+-])({_SOURCE})(?:[:\d]+ +required |\(\d+\): here)"
)
_OF_THE_CODE = (Category.COMPILE_ERROR, Category.MISSING_HEADER, Category.LINK_ERROR)
_MAX_UNITS = 20


@dataclass(frozen=True)
class FailingCode:
    """Where a report says that the error is."""

    error: Message
    units: tuple[str, ...]  # the sources and objects that its log names as failed

    @classmethod
    def of(cls, error: Message, report: str) -> "FailingCode":
        named = [name for found in _FAILED_AT.findall(report) or _LED_THERE.findall(report) for name in found if name]
        named = [basename(name) if name.endswith(".o") else name for name in named]
        named += [name[:-2] for name in named if re.fullmatch(rf"{_SOURCE}\.o", name)]  # as CMake names objects
        if "tmpxft_" in error.file:  # nvcc's own file, whose name is new each time
            error = replace(error, file="", row=0)
        return cls(error, tuple(dict.fromkeys(named))[:_MAX_UNITS])

    @property
    def places(self) -> list[tuple[str, int]]:
        own = [(self.error.file, self.error.row)] if self.error.row else []
        return [*own, *((unit, 0) for unit in self.units)]

    def doubt(self, compiles: Compiles | None, *, is_reporters_command: bool) -> str:
        """Why a build that passed says nothing about the error, as the end of a sentence. Empty if it does."""
        error = self.error
        if not compiles:
            return "what it compiled could not be observed."
        if compiles.ignored:
            return "it went on past a file that did not compile."
        is_placed = False
        if error.row:
            found = _found(error.file, error.row, compiles)
            if not found:
                return "these commands do not compile the line that has the reported error. Please give the command."
            if re.fullmatch(_SOURCE, found):
                return ""
            is_placed = not found.startswith("/")  # any source may read a library's header
        if self.units:
            is_built = any(_found(unit, 0, compiles) for unit in self.units)
            return "" if is_built else "these commands do not compile the file that failed. Please give the command."
        is_repeated = is_reporters_command and (error.row or error.category not in _OF_THE_CODE)
        if is_placed or is_repeated or compiles.unbuilt == 0:
            return ""
        return "it leaves out some sources, and the report does not show which one failed. Please paste the whole log."


def _found(file: str, row: int, compiles: Compiles) -> str | None:
    """The cell's path for a place that it compiled."""
    places = (place.rpartition(":") for place in compiles.reported)
    return next((path for path, _, line in places if line == str(row) and is_same_file(file, path)), None)
