"""Output that has no room in its log. All of it is read as it goes by, so a cut changes no verdict."""

import os
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress

from rich.filesize import decimal

from orchestrator.diagnosis.model import Reading
from orchestrator.diagnosis.reader import read
from orchestrator.store.searching import NOTE, LastFind, Search, Wanted


class Cut:
    """The gap in one section. `head` is what the log has of that section, from the line numbered `first_line`."""

    def __init__(self, head: Iterable[bytes], first_line: int, wanted: Sequence[Wanted]) -> None:
        self._reader = _Reader(first_line)
        self._searches = list(map(Search, wanted))
        self._last_finds = [LastFind(each) for each in wanted if isinstance(each, str)]
        self._line, self._at_line_start = first_line, True
        for block in head:
            self._read(block)
        self._searches = [search for search in self._searches if not search.found]
        self._first_lost, self._splits_line = self._line, not self._at_line_start
        self._size = 0

    def drop(self, block: bytes) -> None:
        self._read(block)
        self._size += len(block)

    def end(self, tail: bytes, *, keep_cause: bool) -> tuple[bytes, Reading]:
        """What stands between the head and the tail, and the reading, with the numbers of the log that is kept."""
        tail_line, first_whole = self._line, self._line + (not self._at_line_start)
        self._read(tail)
        self._read(b"")
        reading, gap = self._reader.end(), b"\n" * self._splits_line
        gap += NOTE + f"{decimal(self._size)} of output is cut here, for CUDAMATRIX_LOG_LIMIT\n".encode()
        cited = {each.line_number or 0: each.line for each in reading.lines()} if keep_cause else {}
        lost = [
            (number, line.encode(errors="replace") + b"\n")
            for number, line in cited.items()
            if self._first_lost <= number < first_whole
        ]
        moved: dict[int, int] = {}
        saved = b""
        for number, lines in sorted(
            [*lost, *self._finds(reading.doubt.since if reading.doubt else reading.since, tail)],
            key=lambda pair: pair[0],
        ):
            if number in cited or not saved.endswith(lines):
                moved.setdefault(number, self._first_lost + gap.count(b"\n") + saved.count(b"\n"))
                saved += lines
        if saved:
            gap += saved + NOTE + b"the lines above were saved from the cut, and the output goes on here\n"
        resumes = self._first_lost + gap.count(b"\n")

        def renumber(number: int) -> int:
            if number < self._first_lost:
                return number
            if number >= first_whole:
                return resumes + number - tail_line
            return min((new for old, new in moved.items() if old >= number), default=resumes)

        return gap, reading.renumbered(renumber)

    def _finds(self, since: int | None, tail: bytes) -> list[tuple[int, bytes]]:
        """Lines that are wanted, each with a number that puts it on the right side of `since`."""
        last = self._line + 1
        finds = [(-1 if since else last, search.found) for search in self._searches]
        if since:
            finds += [(last, each.since(since)) for each in self._last_finds]
        return [(number, lines) for number, lines in finds if lines not in tail]

    def _read(self, block: bytes) -> None:
        self._reader.feed(block)
        for search in self._searches:
            search.feed(block)
        for each in self._last_finds:
            each.feed(block, self._line)
        self._line += block.count(b"\n")
        self._at_line_start = block.endswith(b"\n")


class _Reader:
    """`read` asks for its input, so it gets a thread, behind a pipe that holds the step back to its pace."""

    def __init__(self, first_line: int) -> None:
        source, sink = os.pipe()
        self._sink = os.fdopen(sink, "wb")
        self._cause: Future[Reading] = Future()
        threading.Thread(target=self._run, args=(source, first_line), name="log reader", daemon=True).start()

    def feed(self, block: bytes) -> None:
        with suppress(BrokenPipeError):  # `end` tells why
            self._sink.write(block)

    def end(self) -> Reading:
        with suppress(BrokenPipeError):
            self._sink.close()
        return self._cause.result()

    def _run(self, source: int, first_line: int) -> None:
        try:
            with os.fdopen(source, "rb") as stream:
                self._cause.set_result(read(stream, first_line))
        except Exception as error:
            self._cause.set_exception(error)
