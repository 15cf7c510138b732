"""Reads a cell's log: finds a step's output by its title, and a text or a pattern in what the tools printed.

The titles are worded here too, so that writer and reader agree. A search skips terminal codes and our own notes.
"""

import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from orchestrator.matrix.model import STEP_NAMES
from orchestrator.support.text import TERMINAL_CODE

NOTE = b"==> "
BLOCK_BYTES = 1 << 20

# The words of titles and notes. Stored logs have them, so they cannot change.
WENT_PAST = "the step went past the errors above line {}"
_EXITED = " exited with "
_TIMED_OUT = " ran out of time"
_NO_VERDICT = ": no verdict"

_STEP = "|".join(STEP_NAMES)
_TITLE = re.compile(
    NOTE + rf"(?P<step>{_STEP})(?:(?P<failure>{_EXITED}\d+|{_TIMED_OUT})|(?= \(|{_NO_VERDICT}|$))".encode()
)
_WENT_PAST = re.compile(NOTE + WENT_PAST.format(r"(\d+)$").encode())
_NOTES = re.compile(rb"^==> .*\n?", re.MULTILINE)
_CODES = re.compile(TERMINAL_CODE.encode())
_NO_COLOUR = b"\x1b[0m"
_OVERLAP = 1 << 16  # between the pieces of an endless line
_AROUND = 1000  # the bytes that are kept on each side of a match

# A text may span lines. A pattern is tried on each line.
SearchTerm = str | re.Pattern[str]


def step_title(step: str, detail: str = "") -> str:
    """The title above a step's output. A `detail` marks a run that adds to the earlier ones, as a repeat does."""
    return f"{step} ({detail})" if detail else step


def failure_title(step: str, exit_code: int | None) -> str:
    """The title below the output of a step that failed. One that ran out of time has no exit code."""
    return step + (_TIMED_OUT if exit_code is None else f"{_EXITED}{exit_code}")


def no_verdict_title(stage: str) -> str:
    """The title above the error that left a cell without a verdict."""
    return stage + _NO_VERDICT


def log_contains(path: Path, text: str, span: tuple[int, int] | None = None) -> bool:
    """Whether the tools printed this text, between the offsets in `span` if it is given."""
    return bool(LogSearch(text).through(read_blocks(path, *(span or ()))))


def log_matches(path: Path, pattern: re.Pattern[str], step: str) -> bool:
    """Whether a line that this step printed matches."""
    return bool(LogSearch(pattern, step).through(read_blocks(path)))


@dataclass
class LogSection:
    """The part of a log from one title to the next."""

    step: str | None = None  # None if the title opens no step's output
    is_new_attempt: bool = False  # unlike a repeat, it replaces the step's earlier runs
    first_line: int = 1
    start: int = 0
    stop: int = 0
    lines_gone_past: int = 0  # how many of its first lines hold only errors that the step went past
    ending: str = ""  # the next title, which for a failure has the exit code
    has_failed: bool = False


@contextmanager
def step_output(path: Path, step: str, holding: int | None = None) -> Iterator[tuple[BinaryIO, LogSection]]:
    """What one run of a step printed: the run that holds the line of that number, or else the last."""
    section = LogSection()
    for each in _sections(path, holding):
        if each.step == step:
            section = each
    with tempfile.TemporaryFile() as output:
        output.writelines(read_blocks(path, section.start, section.stop))
        output.seek(0)
        yield output, section


def failed_span(path: Path, step: str, holding: int | None = None) -> tuple[int, int] | None:
    """The offsets of what a step printed when it failed, after any error that it went past.

    Of several runs, it is the one that holds a line of that number, or else the last that failed.
    """
    failed = None
    for section in _sections(path, holding):
        if section.step == step and section.has_failed:
            failed = section
        elif section.step == step and section.is_new_attempt:
            failed = None
    if not failed:
        return (section.start, section.stop) if section.step == step else None
    with path.open("rb") as log:
        log.seek(failed.start)
        for _ in range(min(failed.lines_gone_past, failed.stop - failed.start)):
            log.readline()
        return min(log.tell(), failed.stop), failed.stop


def read_blocks(path: Path, start: int = 0, stop: int = sys.maxsize) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(min(BLOCK_BYTES, stop - file.tell())):
            yield block


class LogSearch:
    """A search through a stream, up to the first match. With a `step`, it starts at that step's title."""

    def __init__(self, wanted: SearchTerm, step: str | None = None) -> None:
        self.found = b""  # the match, as lines in which the same search would find it again
        self._wanted = wanted.encode() if isinstance(wanted, str) else wanted
        self._title = re.compile(rb"^==> %b\s" % re.escape(step.encode()), re.MULTILINE) if step else None
        self._partial = self._window = b""

    def through(self, blocks: Iterable[bytes]) -> bytes:
        """Search a whole stream, and return what is `found`."""
        for block in chain(blocks, [b""]):
            self.feed(block)
            if self.found:
                break
        return self.found

    def feed(self, block: bytes) -> None:
        """Search the next block. An empty one ends the stream."""
        if self.found:
            return
        data = self._partial + block
        whole = data.rfind(b"\n") + 1 if block else len(data)
        if len(data) - whole > BLOCK_BYTES:
            lines, self._partial = data, data[-_OVERLAP:]
        else:
            lines, self._partial = data[:whole], data[whole:]
        if self._title:
            title = NOTE in lines and self._title.search(lines)
            if not title:
                return
            lines, self._title = lines[title.start() :], None
        printed = _CODES.sub(b"", _NOTES.sub(b"", lines) if NOTE in lines else lines)
        if printed and (found := self._find(printed)):
            self.found = found.replace(NOTE, _NO_COLOUR + NOTE)  # a tool's own arrow must not pass for our note

    def _find(self, printed: bytes) -> bytes | None:
        wanted = self._wanted
        if not isinstance(wanted, bytes):
            lines = dict.fromkeys(printed.removesuffix(b"\n").split(b"\n"))
            matching = (line for line in lines if wanted.search(line.decode(errors="replace").rstrip("\r")))
            return next((line + b"\n" for line in matching), None)
        window = self._window = self._window[-len(wanted) :] + printed
        if (start := window.find(wanted)) < 0:
            return None
        end = start + len(wanted)
        before, after = window[max(start - _AROUND, 0) : start], window[end : end + _AROUND]
        return before.rpartition(b"\n")[2] + wanted + after.partition(b"\n")[0] + b"\n"


class LastMatch:
    """Keeps the last piece of a stream that holds a text, as it is known only later which lines count."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._before = b""
        self._piece, self._first_line = b"", 0

    def feed(self, block: bytes, first_line: int) -> None:
        piece = self._before + block
        if block and LogSearch(self._text).through([piece]):
            self._piece, self._first_line = piece, first_line - self._before.count(b"\n")
        self._before = piece[-_AROUND - len(self._text) :]

    def since(self, line: int) -> bytes:
        """The match, if it is on that line or a later one."""
        skipped = max(line - self._first_line, 0)
        parts = self._piece.split(b"\n", skipped)
        return LogSearch(self._text).through([parts[-1]]) if len(parts) > skipped else b""


def _sections(path: Path, last_line: int | None) -> Iterator[LogSection]:
    """Each section, up to the one that holds that line. The first is what comes before any title."""
    section = LogSection()
    with path.open("rb") as log:
        for number, line in enumerate(log, 1):
            if title := _TITLE.match(line):
                section.ending = title[0].decode()
                section.has_failed = bool(title["failure"])
                if last_line and number > last_line:
                    break
                yield section
                step = None if title["failure"] else title["step"].decode()
                start = section.stop + len(line)
                section = LogSection(step, b"(" not in line, number + 1, start, stop=start)
                continue
            section.stop += len(line)
            if note := _WENT_PAST.match(line):
                section.lines_gone_past = max(int(note[1]) - section.first_line, 0)
    yield section
