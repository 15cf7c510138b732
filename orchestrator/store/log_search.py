"""Looks for a text or a pattern in what the tools printed. Terminal codes and our own notes do not count."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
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
_AROUND = 1000

# A text may span lines. A pattern is tried on each line.
SearchTerm = str | re.Pattern[str]


class Search:
    """Reads a stream up to the first find, which `found` then holds as lines that the same search would find again.

    With a `step`, it starts at that step's title.
    """

    def __init__(self, wanted: SearchTerm, step: str | None = None) -> None:
        self.found = b""
        self._wanted = wanted.encode() if isinstance(wanted, str) else wanted
        self._title = re.compile(rb"^==> %b\s" % re.escape(step.encode()), re.MULTILINE) if step else None
        self._partial = self._window = b""

    def feed(self, block: bytes) -> None:
        """An empty block is the end."""
        if self.found:
            return
        data = self._partial + block
        whole = data.rfind(b"\n") + 1 if block else len(data)
        if len(data) - whole > BLOCK_BYTES:
            lines, self._partial = data, data[-_OVERLAP:]
        else:
            lines, self._partial = data[:whole], data[whole:]
        if self._title:
            if NOTE not in lines or not (title := self._title.search(lines)):
                return
            lines, self._title = lines[title.start() :], None
        printed = _CODES.sub(b"", _NOTES.sub(b"", lines) if NOTE in lines else lines)
        if printed and (found := self._find(printed)):
            self.found = found.replace(NOTE, _NO_COLOUR + NOTE)  # a tool's own arrow must not pass for our note

    def _find(self, printed: bytes) -> bytes | None:
        wanted = self._wanted
        if not isinstance(wanted, bytes):
            lines = dict.fromkeys(printed.removesuffix(b"\n").split(b"\n"))
            return next(
                (raw + b"\n" for raw in lines if wanted.search(raw.decode(errors="replace").rstrip("\r"))), None
            )
        window = self._window = self._window[-len(wanted) :] + printed
        if (start := window.find(wanted)) < 0:
            return None
        end = start + len(wanted)
        before, after = window[max(start - _AROUND, 0) : start], window[end : end + _AROUND]
        return before.rpartition(b"\n")[2] + wanted + after.partition(b"\n")[0] + b"\n"


class LastFind:
    """Keeps the last piece of a stream that holds a text, as it is known only later which lines count."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._before = b""
        self._piece, self._first_line = b"", 0

    def feed(self, block: bytes, first_line: int) -> None:
        piece = self._before + block
        if block and _found_in(piece, self._text):
            self._piece, self._first_line = piece, first_line - self._before.count(b"\n")
        self._before = piece[-_AROUND - len(self._text) :]

    def since(self, line: int) -> bytes:
        """The find, if it is on that line or a later one."""
        skipped = max(line - self._first_line, 0)
        parts = self._piece.split(b"\n", skipped)
        return _found_in(parts[-1], self._text) if len(parts) > skipped else b""


def _found_in(data: bytes, text: str) -> bytes:
    search = Search(text)
    search.feed(data)
    search.feed(b"")
    return search.found


def blocks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, BLOCK_BYTES), b"")


def log_contains(path: Path, text: str, span: tuple[int, int] | None = None) -> bool:
    """`span` has the offsets at which to start and to stop."""
    return _finds(Search(text), path, span)


def log_matches(path: Path, pattern: re.Pattern[str], step: str) -> bool:
    """Whether a line that this step printed matches."""
    return _finds(Search(pattern, step), path)


def _finds(search: Search, path: Path, span: tuple[int, int] | None = None) -> bool:
    start, stop = span or (0, path.stat().st_size)
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(min(BLOCK_BYTES, stop - file.tell())):
            search.feed(block)
            if search.found:
                return True
    search.feed(b"")
    return bool(search.found)


def step_title(step: str, detail: str = "") -> str:
    """The title above a step's output. A `detail` marks a run that adds to the earlier ones, as a repeat does."""
    return f"{step} ({detail})" if detail else step


def failure_title(step: str, exit_code: int | None) -> str:
    """The title below the output of a step that failed. One that ran out of time has no exit code."""
    return step + (_TIMED_OUT if exit_code is None else f"{_EXITED}{exit_code}")


def no_verdict_title(stage: str) -> str:
    """The title above the error that left a cell without a verdict."""
    return stage + _NO_VERDICT


@dataclass
class Section:
    """`ending` is the title that closes it, which for a failure has the exit code."""

    output: BinaryIO
    first_line: int = 1
    ending: str = ""


@contextmanager
def section_of(path: Path, step: str, holding: int | None = None) -> Iterator[Section]:
    """A step may have run many times. This is the run that holds a line of that number, or else the last."""
    with path.open("rb") as log, tempfile.TemporaryFile() as output:
        section, is_inside = Section(output), False
        for number, line in enumerate(log, 1):
            if title := _TITLE.match(line):
                section.ending = title[0].decode() if is_inside else section.ending
                if holding and number > holding:
                    break
                if is_inside := title[1].decode() == step and not title[2]:
                    section.first_line = number + 1
                    output.seek(0)
                    output.truncate()
            elif is_inside:
                output.write(line)
        output.seek(0)
        yield section


def failed_span(path: Path, step: str, holding: int | None = None) -> tuple[int, int] | None:
    """The offsets of what a step printed when it failed, after any error that it went past.

    Of several runs, it is the one that holds a line of that number, or else the last that failed.
    """
    found, start, first_line, since, offset = None, None, 0, 0, 0
    with path.open("rb") as log:
        for number, line in enumerate(log, 1):
            if title := _TITLE.match(line):
                if start is not None and title[2]:
                    found = (start, offset, max(since - first_line, 0))
                if holding and number > holding:
                    break
                is_inside = title[1].decode() == step and not title[2]
                if is_inside and b"(" not in line:  # a new attempt, unlike a repeat, replaces what came before
                    found = None
                start, first_line, since = offset + len(line) if is_inside else None, number + 1, 0
            elif note := _WENT_PAST.match(line):
                since = int(note[1])
            offset += len(line)
        if found is None:
            return None if start is None else (start, offset)
        start, stop, skipped = found
        log.seek(start)
        for _ in range(min(skipped, stop - start)):
            log.readline()
        return min(log.tell(), stop), stop
