"""What one step printed, out of a stored log."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from orchestrator.store.searching import NOTE

_TITLE = re.compile(
    re.escape(NOTE) + rb"(build|check|smoke)(?:( exited with \d+| ran out of time)|(?= \(|: no verdict|$))"
)
WENT_PAST = "the step went past the errors above line {}"
_WENT_PAST = re.compile(re.escape(NOTE) + WENT_PAST.format(r"(\d+)$").encode())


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
