"""The few lines of a log around a failure's cause."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from orchestrator.reports.privacy import Privacy, log_file
from orchestrator.store.records import Outcome
from orchestrator.support.text import TERMINAL_CODE, printable

MAX_LINES = 24
_MAX_CHARACTERS = 400
_READ_BYTES = 8192
_CODES = re.compile(rf"{TERMINAL_CODE}|\x00")


class Excerpt(NamedTuple):
    """Lines of a log, with the line numbers of the first and of the cause."""

    first: int
    cause: int | None
    lines: tuple[str, ...]


def without_codes(text: str) -> str:
    """What a step printed, without terminal codes or control characters."""
    lines = _CODES.sub("", text).expandtabs().split("\n")
    return "\n".join(map(printable, lines))


def excerpt(cell: Outcome, results: Path, most: int = MAX_LINES, privacy: Privacy | None = None) -> Excerpt | None:
    """Up to `most` lines around a cell's cause, or the end of the log where the cause is not one of its lines."""
    if not (cell.diagnosis and (path := log_file(cell, results))):
        return None
    cause = cell.diagnosis.line_number
    try:
        with path.open("rb") as stream:
            stop = max(cause + most * 2 // 3 - 1, most) if cause and cause > 0 else None
            passed = _skip(stream, stop, most)
            kept = deque(enumerate(islice(_lines(stream), stop and stop - passed), passed + 1), most)
    except (OSError, ValueError):
        return None
    privacy = privacy or Privacy([cell.host])
    return Excerpt(kept[0][0], cause, tuple(_shown(line, privacy) for _, line in kept)) if kept else None


def _skip(stream: BinaryIO, stop: int | None, most: int) -> int:
    """Moves to a line's start, at least `most` lines before the line `stop` or the end. Returns the lines passed."""
    starts, offset, count = deque([(0, 0)]), 0, 0
    while (block := stream.read(_READ_BYTES)) and not (stop and count >= stop):
        if b"\n" in block:
            count += block.count(b"\n")
            starts.append((offset + block.rfind(b"\n") + 1, count))
        offset += len(block)
        while len(starts) > 1 and starts[1][1] <= min(count, stop or count) - most:
            starts.popleft()
    stream.seek(starts[0][0])
    return starts[0][1]


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """The start of each line, as one may be endless."""
    while line := stream.readline(_READ_BYTES):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(_READ_BYTES)


def _shown(line: bytes, privacy: Privacy) -> str:
    """A line as a page shows it. Of a progress display, that is only the last state."""
    text = privacy.text(without_codes(line.decode("utf-8", "replace").rstrip().rpartition("\r")[2]))
    return text if len(text) <= _MAX_CHARACTERS else text[:_MAX_CHARACTERS] + "\u2026"
