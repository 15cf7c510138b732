"""Finds the lines that hold a keyword, in a time that does not depend on how many do."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

FULL_READING_BYTES = 2 << 20
_LINE_COST = 60  # judging a line takes as long as this many more bytes of it would
_SAMPLE = 4
_PROBE_BYTES = 1 << 15

_FOLDED = bytes(range(256)).lower().replace(b"\r", b"\n")
_LETTERS = bytes(byte if byte in b"abcdefghijklmnopqrstuvwxyz" else ord(" ") for byte in range(256))
_PLACE = rb"\n[^\n:]*:[^\n ]* ?"
_CROWDS = (
    (b"warning", re.compile(_PLACE + rb"warning[^\n]*")),
    (b": note: ", re.compile(_PLACE + rb"note: [^\n]*")),
    (b" | ", re.compile(rb"\n[ \d]*\| [^\n]*")),
    (b": error: ", re.compile(_PLACE + rb"error: [^\n]*")),
)

Span = tuple[int, int]


class Sieve:
    """Passes every such line until FULL_READING_BYTES of them have gone by.

    After that it passes, of each block, the first and last few for each keyword. A rare line among a million alike
    has a keyword that they lack, or else shows once the compiler's warnings and errors are set aside.
    """

    def __init__(self, keywords: Sequence[bytes]) -> None:
        self._words = {key: sorted(key.translate(_LETTERS).split(), key=len, reverse=True) for key in keywords}
        self._broad = {key for key in keywords if not any(other in key for other in keywords if other != key)}
        self._allowance = FULL_READING_BYTES

    def spans(self, block: bytes) -> list[Span]:
        """Where the lines begin and end, in order."""
        # -Werror is on every command line of some builds.
        text = b"\n" + block.translate(_FOLDED).replace(b"-werror", b"-w_____") + b"\n"
        keywords = self._possible(text)
        found: set[Span] = set()
        for span in (span for key in keywords if key in self._broad for span in _forwards(text, key)):
            if self._allowance <= 0:
                found.update(_sample(text, keywords))
                break
            if span not in found:
                found.add(span)
                self._allowance -= min(span[1] - span[0], 1000) + _LINE_COST
        return [(begin - 1, end - 1) for begin, end in sorted(found)]

    def _possible(self, text: bytes) -> list[bytes]:
        """A log repeats its words, so its vocabulary is far quicker to search than itself, unless it is a dump."""
        if sum(map(len, set(text[:_PROBE_BYTES].translate(_LETTERS).split()))) > _PROBE_BYTES // 2:
            return list(self._words)
        vocabulary = b" ".join(set(text.translate(_LETTERS).split()))
        return [key for key, words in self._words.items() if all(word in vocabulary for word in words)]


def _sample(text: bytes, keywords: list[bytes]) -> Iterator[Span]:
    crowded = []
    for key in keywords:
        first = list(islice(_forwards(text, key), _SAMPLE))
        yield from first
        if len(first) == _SAMPLE:
            yield from islice(_backwards(text, key), _SAMPLE)
            crowded.append(key)
    rest, seen = text, set()
    for mark, crowd in _CROWDS:
        if crowded and mark in rest:
            rest = crowd.sub(b"", rest)
            for key in crowded:
                for begin, end in (*islice(_forwards(rest, key), 2), *islice(_backwards(rest, key), 2)):
                    if (line := rest[begin - 1 : end + 1]) not in seen:
                        seen.add(line)
                        at = text.find(line) + 1
                        yield at, at + end - begin


def _forwards(text: bytes, key: bytes) -> Iterator[Span]:
    end = 0
    while (found := text.find(key, end)) >= 0:
        end = text.find(b"\n", found)
        yield text.rfind(b"\n", 0, found) + 1, end


def _backwards(text: bytes, key: bytes) -> Iterator[Span]:
    begin = len(text)
    while (found := text.rfind(key, 0, begin)) >= 0:
        begin = text.rfind(b"\n", 0, found) + 1
        yield begin, text.find(b"\n", found)
