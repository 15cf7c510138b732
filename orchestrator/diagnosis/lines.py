"""The lines of a log that are worth a closer look, read in bounded memory."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

from orchestrator.diagnosis.prefilter import Sieve
from orchestrator.support.text import TERMINAL_CODE

BLOCK_BYTES = 1 << 20
MAX_CHARS = 1000
_KEPT_BYTES = 8192  # at each end of an endless line
_BEFORE_BYTES, _AFTER_BYTES = 6144, 1024
_OWN_NOTE = "==> "
# In a cell's log, this note says that all the commands before it have succeeded.
NEXT_COMMAND = re.compile(r"==> command \d+ of \d+$")

_ESCAPE = re.compile(TERMINAL_CODE.encode())
_STAMPS = (
    r"(?:[^\t]*\t[^\t]*\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?(?: \d\d[OE][ +]| |$)",  # GitHub, GitLab
    r"\[(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,:Z+-]*\](?: |$)",  # Jenkins, TeamCity
    r"(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(?:\.\d+)?(?: (?!ERROR \d)|$)",
    r"##\[(?:error|section|command)\]",  # Azure, GitHub
    r"#\d+ (?:\d+\.\d+(?: |$)|(?=ERROR))|\d+\.\d{1,3} ",  # BuildKit, and its summary
    r" *(?:\u2502|\u00d7|[\u251c\u2570]\u2500[>\u25b6])(?: |$)",  # the frames of pip, uv and rattler
)
_STAMP = re.compile(f"(?:{'|'.join(_STAMPS)})*")
_CARET = re.compile(r"[\s~]*\^[\s~^]*$")
_INTRODUCES_QUOTE = re.compile(r'(\s*)(?:File ".*", line \d+|CMake Warning)')
_GRAVE = (b"No space left on device", b"Disk quota exceeded", b"Cannot allocate memory", b"Killed signal", b"Killed")


class Line(NamedTuple):
    """`before` and `after` are the raw surroundings, which few lines need."""

    number: int
    text: str
    before: bytes = b""
    after: bytes = b""
    indent: int = 0

    def above(self, most: int | None = None) -> list[str]:
        """The nearest first, with their indentation."""
        return [_unstamped(raw) for raw in self.before.splitlines()[::-1][:most]]

    @property
    def previous(self) -> str:
        return _unstamped(self.before[self.before.rfind(b"\n", 0, -1) + 1 :]).strip()

    @property
    def is_near_end(self) -> bool:
        """Whether `after` holds all the rest of the log."""
        return len(self.after) < _AFTER_BYTES - 1

    def below(self, most: int | None = None) -> list[str]:
        return [_unstamped(raw) for raw in self.after.splitlines()[:most]]


class LineScanner:
    """Yields the lines that hold a keyword; afterwards `last` is the last line that said anything at all.

    A carriage return ends what a progress display said, but only a line feed counts as a line.
    """

    def __init__(self, stream: BinaryIO, keywords: Sequence[bytes], first_line: int) -> None:
        self._stream = stream
        self._sieve = Sieve(keywords)
        self._first_line = first_line
        self.last: Line | None = None
        self.saw_nvcc = False

    def __iter__(self) -> Iterator[Line]:
        base = self._first_line
        for data, start, stop in _windows(self._stream):
            body = data[start:stop]
            self.saw_nvcc = self.saw_nvcc or b"nvcc" in body or b".cu" in body
            number, counted = base, 0
            for begin, end in self._sieve.spans(body):
                number += body.count(b"\n", counted, begin)
                counted = begin
                yield from _lines_at(data, start + begin, start + end, number)
            base += body.count(b"\n")
            self.last = _last_line(body, base) or self.last


def _lines_at(data: bytes, begin: int, end: int, number: int) -> Iterator[Line]:
    raw = data[begin:end]
    before, after = data[max(begin - _BEFORE_BYTES, 0) : begin], data[end + 1 : end + _AFTER_BYTES]
    line = _unstamped(raw)
    if NEXT_COMMAND.match(line):
        yield Line(number, line)
    elif (text := _text(line)) and not _is_quoted(before, line, after):
        yield Line(number, text, before, after, len(line) - len(line.lstrip()))
    if len(raw) > _KEPT_BYTES and (fault := _grave_part(raw)):
        yield Line(number, _text(_unstamped(fault)))


def _last_line(body: bytes, number_at_end: int) -> Line | None:
    end = len(body.rstrip())
    for raw in reversed(body[max(end - 3 * _KEPT_BYTES, 0) : end].splitlines(keepends=True)):
        end -= len(raw)
        if text := _text(_unstamped(raw)):
            return Line(number_at_end - body.count(b"\n", end), text)
    return None


def _windows(stream: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Some text, and the bounds of the lines in it that are new. The rest is their surroundings."""
    data, start = b"", 0
    for block in _blocks(stream):
        data += block
        stop = _after_last_break(data, max(len(data) - _AFTER_BYTES, 0))
        if stop > start:
            yield data, start, stop
            start = min(stop, _BEFORE_BYTES)
            data = data[stop - start :]
    yield data, start, len(data)


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    """Whole lines without control codes."""
    partial = b""
    while chunk := stream.read(BLOCK_BYTES):
        data = partial + chunk
        # A last carriage return waits for its line feed.
        cut = _after_last_break(data, len(data) - data.endswith(b"\r"))
        yield _plain(data[:cut])
        partial = data[cut:]
        if len(partial) > 3 * _KEPT_BYTES:
            fault = _grave_part(partial[_KEPT_BYTES - 200 :])
            partial = partial[:_KEPT_BYTES] + fault + partial[-_KEPT_BYTES:]
    yield _plain(partial)


def _after_last_break(data: bytes, end: int) -> int:
    return max(data.rfind(b"\n", 0, end), data.rfind(b"\r", 0, end)) + 1


def _plain(data: bytes) -> bytes:
    return _ESCAPE.sub(b"", data).replace(b"\0", b"").replace(b"\r\n", b"\n")


def _grave_part(endless: bytes) -> bytes:
    """A host's fault, which would otherwise be lost in a line that is too long to judge."""
    found = next((at for phrase in _GRAVE if (at := endless.rfind(phrase)) >= 0), None)
    return b"" if found is None else endless[found : found + 100]


def _unstamped(raw: bytes) -> str:
    text = raw.decode(errors="replace")
    stamp = _STAMP.match(text[:MAX_CHARS])
    return text[stamp.end() :] if stamp else text


def _is_quoted(before: bytes, line: str, after: bytes) -> bool:
    """Whether the line is an excerpt: above a compiler's caret, or indented below a traceback's frame."""
    below, above = after.partition(b"\n")[0], before[before.rfind(b"\n", 0, -1) + 1 :]
    # Saved logs can lack the excerpt itself, which leaves the error above the caret.
    if b"^" in below and _CARET.match(_unstamped(below)) and not re.match(r"\S+[\d)]: (?:fatal )?error", line):
        return True
    if b'File "' not in above and b"CMake Warning" not in above:
        return False
    opening = _INTRODUCES_QUOTE.match(_unstamped(above))
    return opening is not None and len(line) - len(line.lstrip()) > len(opening[1])


def _text(line: str) -> str:
    text = "" if line.startswith(_OWN_NOTE) else line.strip()
    if text.startswith("`") and (text.endswith("`") or "'" not in text or text.startswith("```")):
        text = text.strip("` ")
    return clipped(text)


def clipped(text: str) -> str:
    """Keeps the end of a long line too, where the system's own reason for a failure goes."""
    return text if len(text) <= MAX_CHARS else f"{text[: MAX_CHARS - 205]} ... {text[-200:]}"
