"""Hashes of a failure that stay the same when it happens in another folder, line or cell."""

import hashlib
import re
from collections.abc import Iterable

from orchestrator.diagnosis.lines import LogLine, compiled_source, failing_source
from orchestrator.diagnosis.model import Diagnosis
from orchestrator.support.hashing import digest

_MAX_ERRORS = 64

_QUOTES = str.maketrans('\u2018\u2019`\u201c\u201d"', "''''''")
_LOCATION = re.compile(r":\d+(?::\d+)?(?=[:\s]|$)|\(\d+\)(?=:)|:\([.\w$]+\+0x[0-9a-f]+\)|,? line \d+")
_FOLDERS = re.compile(r"(?<![^\s'(<=])[^\s'(<=]*/(?=[\w.])")
_VOLATILE = re.compile(
    r"\b0x[0-9a-f]+|tmpxft_[\w-]+|\bcc\w{6}(?=\.)|\b[0-9a-f]{16,}\b|cmTC_\w+|_GLOBAL__N__[0-9a-f]+|; did you mean .*"
)
_RUN_TIME_VOLATILE = re.compile(
    r"\btmp\w{6,8}\b|\btmp\.\w{10}|\b(?:pip|build)-[a-z-]+-\w{8}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|(?<![\w.])-?(?:\d[\d.]*(?:e[-+]?\d+)?|nan\b|inf\b)"
)
_TEST_NUMBER = re.compile(r"\b(?:test|case|check) ?#?(\d{1,4})\b", re.I)
_MESSAGE = re.compile(r"error(?: #\S+)?: ", re.I)
_LINKED = re.compile(r"(?:undefined reference to|multiple definition of) '[^']*'|undefined symbol:? \S+", re.I)
_AUTHORED = re.compile(r"#error\W+(?!directive:?$)\w|static.assert(?:ion)? failed\W+\w")
_QUOTED = re.compile(r"(?<!\w)'([^']*)'")
_WORD = re.compile(r"[A-Za-z_]\w*")
_KEYWORD = re.compile(
    r"auto|bool|break|case|char|class|const|constexpr|default|do|double|else|enum|extern|float|for|if|inline|int|long"
    r"|namespace|return|short|signed|sizeof|static|struct|switch|template|this|typedef|typename|unsigned|using|void"
    r"|while|asm|__attribute__|NoneType|str|list|tuple|dict|Tensor"
)
_POSITION = re.compile(r":(\d+):(\d+): ")
_TEST_FILE = re.compile(r"^FAILED \S+?::")
_C_ASSERT = re.compile(r".*:\d+: (?=.*Assertion .* failed)")
_GOOGLE = re.compile(r"\[  FAILED  \] ([\w/]+\.[\w/]+)")
_CATCH = re.compile(r":\d+: FAILED:$")
_CTEST = re.compile(r"\d+ - (\S.* \((?:Failed|Timeout|[A-Z]{4,}|\w+ aborted|Not Run)\))")


def overlaps(one: Diagnosis, other: Diagnosis) -> bool:
    """Whether two failures share a root error. Where either lists none, their signatures decide."""
    if one.errors and other.errors:
        return not set(one.errors).isdisjoint(other.errors)
    return bool(one.signature) and one.signature == other.signature


def _essence(text: str) -> str:
    """A message without its folders, line numbers, addresses and temporary names."""
    text = _FOLDERS.sub("", _LOCATION.sub("", text.translate(_QUOTES)))
    return " ".join(_VOLATILE.sub("", text).split())


def of_message(text: str) -> str:
    """The hash of a line that a program printed as it ran, without its numbers (sizes, ports, measurements)."""
    return _hash(" ".join([_RUN_TIME_VOLATILE.sub("0", _essence(text)), *_TEST_NUMBER.findall(text)]))


def of_run_time_error(line: LogLine) -> str:
    """The hash of an error with the source line that raised it, as its message seldom says which check failed."""
    text = _C_ASSERT.sub("", _TEST_FILE.sub("FAILED ", line.text), 1)
    named = text.startswith("FAILED ") or (_names_code(_essence(text)) and "SyntaxError" not in text)
    return of_message(text if named else f"{text} {failing_source(line)}")


def signature_of(errors: Iterable[str]) -> str:
    return digest(sorted(errors))[:16]


def of_build_error(line: LogLine, file: str | None) -> tuple[str, bool]:
    """The hash of a compiler's or a linker's error, and whether it is generic: it names nothing of the code."""
    text = line.text.translate(_QUOTES)
    if (linked := _LINKED.search(text)) and not _AUTHORED.search(text):
        return _hash(_VOLATILE.sub("", linked[0])), False
    start = _MESSAGE.search(text) if file else None
    message = text[start.end() :] if start else text
    if _AUTHORED.search(message):
        return _hash(" ".join(message.split())), False
    message = _essence(message)
    if (file and "No such file" in message) or "cannot find -l" in message or _names_code(message):
        # A name such as `n` or `idx` is in every file.
        is_common = file and _QUOTED.search(message) and all(len(name) <= 3 for name in _QUOTED.findall(message))
        return _hash(f"{message} {compiled_source(line, file)}" if is_common else message), False
    return _hash(f"{message} {compiled_source(line, file)}"), True


class ErrorSet:
    """The distinct errors of a step. Which are kept, when there are too many, does not depend on their order.

    Errors that merely follow from another are left out, since different mistakes share them: those further along
    the same source line, and the generic ones of a file that also has a telling one.
    """

    def __init__(self) -> None:
        self._telling: set[str] = set()
        self._generic: set[tuple[str, str | None]] = set()
        self._explained: set[str | None] = set()
        self._previous: tuple[str | None, str, int] = (None, "", 0)

    def add(self, identity: str) -> None:
        self._telling.add(identity)
        if len(self._telling) > 16 * _MAX_ERRORS:
            self._telling = set(sorted(self._telling)[:_MAX_ERRORS])

    def add_build_error(self, line: LogLine, file: str | None) -> None:
        if position := _POSITION.search(line.text):
            here = (file, position[1], int(position[2]))
            if here[:2] == self._previous[:2] and here > self._previous:
                return
            self._previous = here
        identity, is_generic = of_build_error(line, file)
        if is_generic:
            self._generic.add((identity, file))
        else:
            self._explained |= {file, None}
            self.add(identity)

    def update(self, other: "ErrorSet") -> None:
        self._telling |= other._telling
        self._generic |= other._generic
        self._explained |= other._explained

    def kept(self) -> list[str]:
        unexplained = {identity for identity, file in self._generic if file not in self._explained}
        return sorted(self._telling | unexplained)[:_MAX_ERRORS]

    def including(self, root: str) -> tuple[str, ...]:
        others = [identity for identity in self.kept() if identity != root]
        return tuple(sorted([root, *others[: _MAX_ERRORS - 1]]))


class NamedTests:
    """The tests that GoogleTest, Catch2 and CTest say have failed, as their error lines do not tell them apart."""

    def __init__(self) -> None:
        self._checks, self._programs = ErrorSet(), ErrorSet()

    def add(self, line: LogLine) -> None:
        if found := _GOOGLE.search(line.text):
            self._checks.add(found[1])
        elif _CATCH.search(line.text):
            self._checks.add(_essence(next(iter(line.below()), "")))
        elif found := _CTEST.match(line.text):
            self._programs.add(found[1])

    def kept(self) -> list[str]:
        """The failed checks where they are shown, as one of CTest's tests may be a program with many."""
        return self._checks.kept() or self._programs.kept()


def _names_code(message: str) -> bool:
    # What a syntax error quotes is only the token that came next.
    if message.startswith("expected "):
        return False
    return any(not _KEYWORD.fullmatch(word) for quoted in _QUOTED.findall(message) for word in _WORD.findall(quoted))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
