"""A cell's log: written as output arrives, with secrets masked, and kept within its limit."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from orchestrator.diagnosis.model import Diagnosis, Reading
from orchestrator.diagnosis.reader import read
from orchestrator.store.cutting import Cut
from orchestrator.store.searching import NOTE, Wanted, blocks
from orchestrator.support.redaction import Redactor

_SHORTEST_END, _LONGEST_TAIL = 4096, 4_000_000


@dataclass(frozen=True)
class Place:
    offset: int
    line: int


class CellLog:
    """The file appears with the first write. A `limit` of 0 is none, and a cut keeps a line for each of `wanted`.

    A section's head may fill three quarters of the room that is left, so each later one has a head and a tail too.
    What follows the head waits in memory, where only the tail stays.
    """

    def __init__(self, path: Path, secrets: Sequence[str], limit: int = 0, wanted: Sequence[Wanted] = ()) -> None:
        self.path = path
        self.redactor = Redactor(secrets)
        self.is_cut = False
        self._limit, self._wanted = limit or sys.maxsize, wanted
        self._file: BinaryIO | None = None
        self._size = self._lines = 0
        self._at_line_start = True
        self._tail = bytearray()
        self._cut: Cut | None = None
        self._begin()

    def write(self, chunk: bytes) -> None:
        self._take(self.redactor.feed(chunk))

    def section(self, title: str) -> Place:
        """Start a part of the log, and say where its output begins."""
        self._end()
        self._append(NOTE + self.redactor.text(title).encode() + b"\n")
        self._begin()
        return self._start

    def diagnose(self, start: Place, ignoring: Collection[str] = ()) -> Diagnosis:
        """Of the present section, which this ends."""
        return self.read(start, ignoring).cause

    def read(self, start: Place, ignoring: Collection[str] = ()) -> Reading:
        """All that the present section says. This ends it."""
        if reading := self._end(keep_cause=True):
            return reading
        with self.path.open("rb") as file:
            file.seek(start.offset)
            return read(file, start.line, ignoring=ignoring)

    def close(self) -> None:
        try:
            self._end()
        finally:
            if self._file:
                self._file.close()
                self._file = None

    def _begin(self) -> None:
        room = self._limit - self._size
        self._start = Place(self._size, self._lines + 1)
        self._head_end = self._size + max(room * 3 // 4, _SHORTEST_END)
        self._tail_size = min(max(room // 16, _SHORTEST_END), _LONGEST_TAIL)

    def _take(self, data: bytes) -> None:
        room = 0 if self._tail else self._head_end - self._size
        fits = len(data) if len(data) <= room else data.rfind(b"\n", 0, room) + 1 or room
        self._append(data[:fits])
        self._tail += data[fits:]
        if len(self._tail) > 2 * self._tail_size:
            self._shorten_tail()

    def _shorten_tail(self) -> None:
        if not self._cut:
            with self.path.open("rb") as file:
                file.seek(self._start.offset)
                self._cut, self.is_cut = Cut(blocks(file), self._start.line, self._wanted), True
        excess = len(self._tail) - self._tail_size
        excess = self._tail.find(b"\n", excess, excess + self._tail_size // 2) + 1 or excess
        self._cut.drop(bytes(self._tail[:excess]))
        del self._tail[:excess]

    def _end(self, *, keep_cause: bool = False) -> Reading | None:
        """Writes all that waits. The reading comes back where the file no longer tells it."""
        self._take(self.redactor.flush())
        tail, cut, self._tail, self._cut = bytes(self._tail), self._cut, bytearray(), None
        gap, reading = cut.end(tail, keep_cause=keep_cause) if cut else (b"", None)
        self._append(gap + tail)
        if not self._at_line_start:
            self._append(b"\n")
        self._begin()
        return reading

    def _append(self, data: bytes) -> None:
        if not data:
            return
        self._file = self._file or self.path.open("ab" if self._size else "wb")
        self._file.write(data)
        self._file.flush()
        self._size += len(data)
        self._lines += data.count(b"\n")
        self._at_line_start = data.endswith(b"\n")
