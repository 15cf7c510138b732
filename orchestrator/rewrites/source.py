"""One file of the project as text, with a view of it that has no comments and no strings.

A parser does not suit: it must see both sides of an `#if`, the bodies of macros and CUDA's `<<<>>>`. So this knows
only of comments, strings, brackets and the preprocessor's lines.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

_C_SUFFIXES = tuple(".c .cc .cpp .cxx .c++ .cu .cuh .h .hh .hpp .hxx .inc .inl .ipp .tpp .tcc .cuda".split())  # noqa: SIM905
_BUILD_FILE = re.compile(r"(?i)(?:gnu)?makefile.*|CMakeLists\.txt|meson\.build|.*\.(?:mk|make?|cmake|py|sh|toml|cfg)")

_STRING = r'"(?:\\[\s\S]|[^"\\\n]|(?<=\\\r)\n)*"'
_C_TOKEN = re.compile(
    r'(?P<kept>#[ \t]*include[ \t]*[<"][^>"\n]*[>"]|\b\d[\w.]*(?:\'\w+)+)'
    r"|(?P<blank>//(?:\\\r?\n|[^\r\n])*|/\*[\s\S]*?\*/|\\(?=\r?\n)|\ufeff)"
    rf'|(?P<string>(?<=R)"(?P<mark>\w*)\([\s\S]*?\)(?P=mark)"|{_STRING}'
    r"|'(?:\\.|[^'\\\n]){1,4}')"
)
# A build file has its flags in strings. Those that fill their lines are Python's docstrings.
_SCRIPT_TOKEN = re.compile(
    r'(?P<blank>^[ \t]*r?(?P<quotes>"{3}|\'{3})[\s\S]*?(?P=quotes)(?=[ \t]*\r?$)|#\[\[[\s\S]*?\]\]|(?<![$\\])#[^\r\n]*'
    rf"|\ufeff)|(?P<kept>\"{{3}}[\s\S]*?\"{{3}}|{_STRING}|'[^'\n]*')",
    re.M,
)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|elif|else|endif)(.*)", re.M)
_NOT_A_TYPE = {"return", "else", "case", "goto", "delete", "new", "throw", "sizeof", "co_return", "define", "do"}


class Change(NamedTuple):
    """New text for a span of a file."""

    start: int
    end: int
    text: str


class Declaration(NamedTuple):
    """A variable's or a parameter's."""

    type: str
    start: int  # of its name


def is_c_family(path: str) -> bool:
    return path.lower().endswith(_C_SUFFIXES)


def is_build_file(path: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(path.rpartition("/")[2]))


class Source:
    """A file's text. Bytes that no change touches come out as they went in, whatever the encoding."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.text = content.decode(errors="surrogateescape")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @property
    def content(self) -> bytes:
        return self.text.encode(errors="surrogateescape")

    @cached_property
    def code(self) -> str:
        """The text at the same positions, with spaces for comments and, in C, a filler inside strings."""
        return (_C_TOKEN if is_c_family(self.path) else _SCRIPT_TOKEN).sub(_masked, self.text)

    def apply(self, changes: Iterable[Change]) -> None:
        """Makes the changes. Of two that overlap, the later one is left for another round."""
        kept: list[Change] = []
        for change in sorted(dict.fromkeys(changes), key=lambda each: each[:2]):
            if not kept or change.start >= kept[-1].end:
                kept.append(change)
        for start, end, text in reversed(kept):
            ending = self.text.find("\n", start)
            if self.text[: ending if ending >= 0 else self.text.rfind("\n")].endswith("\r"):
                text = re.sub("(?<!\r)\n", "\r\n", text)
            growth = len(text) - (end - start)
            self._line_starts = [at + growth if at >= end else min(at, start) for at in self._line_starts]
            self.text = self.text[:start] + text + self.text[end:]
        self.__dict__.pop("code", None)

    def position(self, line: int) -> int:
        """Where a line now starts, by the number that it had in the failed build."""
        return self._line_starts[line - 1] if 0 < line <= len(self._line_starts) else len(self.text)

    def numbers(self, start: int, end: int) -> range:
        """The numbers that the lines of a span had in the failed build."""
        return range(bisect_right(self._line_starts, start), bisect_right(self._line_starts, max(start, end - 1)) + 1)

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1 or int(self.text.startswith("\ufeff"))

    def line_end(self, at: int) -> int:
        """The position before the line's ending."""
        return at + len(re.split("\r?\n", self.text[at : self.next_line(at)])[0])

    def next_line(self, at: int) -> int:
        return self.text.find("\n", at) + 1 or len(self.text)

    def indent(self, at: int) -> str:
        line = self.text[self.line_start(at) : self.line_end(at)]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def directive(self, at: int) -> str:
        """The name of the preprocessor's directive that holds a position, such as `define`. Empty if none does."""
        start = self.line_start(at)
        while self.text.endswith(("\\\n", "\\\r\n"), 0, start):
            start = self.line_start(start - 1)
        found = re.compile(r"[ \t]*#[ \t]*(\w+)").match(self.code, start)
        return found[1] if found else ""

    def conditions(self, at: int) -> list[tuple[int, str]]:
        """The branches of `#if` that hold a position, from the outermost: where each starts, and what is tested."""
        stack: list[tuple[int, str]] = []
        for found in _CONDITIONAL.finditer(self.code, 0, at):
            earlier = stack.pop()[1] if stack and found[1] != "if" else ""
            if found[1] != "endif":
                stack.append((found.start(), f"{earlier} {found[2]}".strip()))
        return stack

    def brackets(self, at: int) -> Iterator[int]:
        """The positions of the opening brackets that hold a position, from the innermost."""
        depth = 0
        for found in reversed(list(re.compile(r"[(){}]").finditer(self.code, 0, at))):
            depth += 1 if found[0] in ")}" else -1
            if depth < 0:
                depth = 0
                yield found.start()

    def closing(self, opening: int) -> int:
        """The position of the bracket that closes this one."""
        depth = 0
        for found in re.compile(r"[(){}]").finditer(self.code, opening):
            depth += 1 if found[0] in "({" else -1
            if depth == 0:
                return found.start()
        return len(self.code)

    def declaration(self, name: str, at: int) -> Declaration | None:
        """The declaration that a name has at a position, if the file shows it."""
        pattern = rf"([A-Za-z_][\w:]*(?:<[^;(){{}}]*>)?)(?:\s+const\b)?(?:\s|[*&](?!&\s))+({name})\s*[;,=)({{\[:]"
        for found in reversed(list(re.compile(rf"(?<![\w:]){pattern}").finditer(self.code, 0, at))):
            if found[1] not in _NOT_A_TYPE and at < self._scope_end(found.start()):
                return Declaration(found[1], found.start(2))
        return None

    def _scope_end(self, at: int) -> int:
        opening = next(self.brackets(at), None)
        if opening is None:
            return len(self.code)
        end = self.closing(opening)
        if self.code[opening] == "(" and (body := re.compile("[{;]").search(self.code, end)):  # a parameter
            return self.closing(body.start()) if body[0] == "{" else body.start()
        return end


def _masked(token: re.Match[str]) -> str:
    if token["kept"]:
        return token[0]
    return re.sub(r"[^\r\n]", " ", token[0]) if token["blank"] else '"' + "@" * (len(token[0]) - 2) + '"'
