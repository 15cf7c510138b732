"""What the lines around an error say about where it arose."""

import re
from itertools import takewhile

from orchestrator.diagnosis.lines import Line, clipped

_GUTTER = re.compile(r"\s*\d+ \|")
_CARET = re.compile(r"[\s~|]*\^[\s~^]*$")
_FRAME = re.compile(r'(\s*)(?:E +)?File "([^"]*)", line \d+(?:,? in (\S+))?')
_RANK = re.compile(r"^\[rank\d+\]:")
_LIBRARY = re.compile(r"-packages/|/lib/python\d|^<frozen")
_TEST = re.compile(r"_{2,} (\S.*) _{2,}$")
_WORD = re.compile(r"[A-Za-z_]\w*")
_FRAME_BYTES, _FRAME_LINES = 700, 4
_AFTER_PARAGRAPH = ("Call Stack", "-- ", "CMake ", "make: ", "make[", "gmake", "ninja: ")
_TELLING_WORDS = 3


def compiled_source(line: Line, file: str | None) -> str:
    """The source line that a compiler shows below its message."""
    first, second, *_ = [*line._replace(after=b"\n".join(line.after.split(b"\n", 2)[:2])).below(), "", ""]
    source = _GUTTER.sub("", first, 1) if _GUTTER.match(first) or _CARET.match(second) else ""
    return _place(file or "", "", source)


def failing_source(line: Line) -> str:
    """The failing line of a test, or the innermost one of a traceback that is not a library's."""
    above = [_RANK.sub("", text) for text in line.above()]
    if line.text.startswith("E "):
        source = next((text.lstrip("> ") for text in above if text.lstrip().startswith(">")), "")
        test = next((found[1] for text in above if (found := _TEST.search(text))), "")
        frames = _frames(list(takewhile(lambda text: text.startswith("E "), above))[::-1])
        return _place(*frames[-1]) if frames else _place("", test, source)
    if line.text.startswith("Fatal Python error"):
        frames = _frames(line.below())[::-1]
    else:
        frames = _frames(list(takewhile(lambda text: "Traceback (most" not in text, above))[::-1])
    own = [frame for frame in frames if not _LIBRARY.search(frame[0])] or frames
    return _place(*own[-1]) if own else ""


def last_frame(line: Line) -> str:
    """The innermost frame of a traceback that ends at this line, with its source."""
    near = line.before[-_FRAME_BYTES:]
    start = near.rfind(b'File "')
    return near[start:].decode(errors="replace") if start >= 0 and near.count(b"\n", start) <= _FRAME_LINES else ""


def is_in_cmake_warning(line: Line) -> bool:
    """Whether the line is indented below such a heading, however many paragraphs down."""
    if not line.indent or b"CMake Warning" not in line.before:
        return False
    outer = (text for text in line.above() if text.strip() and len(text) - len(text.lstrip()) < line.indent)
    return next(outer, "").lstrip().startswith("CMake Warning")


def paragraph(heading: Line) -> list[Line]:
    """The lines that CMake prints below its heading."""
    lines = heading._replace(after=heading.after.replace(b"\r", b" ")).below()  # only a line feed ends a line
    below = (Line(number, clipped(text.strip())) for number, text in enumerate(lines[:6], heading.number + 1))
    return list(takewhile(lambda line: not line.text.startswith(_AFTER_PARAGRAPH), below))


def explanation(heading: Line) -> str:
    return " ".join(line.text for line in paragraph(heading))


def _frames(lines: list[str]) -> list[tuple[str, str, str]]:
    found = []
    for text, following in zip(lines, [*lines[1:], ""], strict=False):
        if frame := _FRAME.match(text):
            source = "" if _FRAME.match(following) else following
            found.append((frame[2], frame[3] or "", source))
    return found


def _place(file: str, function: str, source: str) -> str:
    """A source line that says enough stands for itself, so its file may be renamed."""
    name = "" if len(_WORD.findall(source)) >= _TELLING_WORDS else file.rpartition("/")[2]
    return " ".join(f"{name} {function} {source}".split())
