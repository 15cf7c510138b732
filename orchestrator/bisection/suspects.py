"""Which file fails to compile, and how likely each commit is to have changed that. These are only guesses."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, takewhile
from pathlib import Path
from posixpath import basename

from orchestrator.bisection.search import Parents
from orchestrator.sources.archive import read_members
from orchestrator.sources.git.command import GITLINK
from orchestrator.sources.git.history import Edit, read_blobs, read_edits
from orchestrator.sources.git.repository import Repository
from orchestrator.store.records import Outcome
from orchestrator.support.activity import Activity

# The weight of a commit that gives a file, or rids it of, a name that the error quotes or a line that it shows.
_TEXT = 256.0
# A commit *explains* the error if it at least doubles or halves how often a file has such a text.
EXPLAINS = _TEXT / 2
# The weight of one that edits the failing file, and of one that edits a header of it.
_FILE, _HEADER = 16.0, 4.0
# Commits that edit a build script or another header share the first weight, and all the rest share the second.
_INDIRECT, _UNRELATED = 4.0, 0.5

_LINES_BEFORE, _LINES_AFTER = 20, 60  # the error's own line in the log
_MAX_EDITS_READ = 300
BUILD_SCRIPT = re.compile(
    r"(?:GNU)?[Mm]akefile.*|CMake.*|setup\.(?:py|cfg)|build\w*\.py|pyproject\.toml|SCons\w+|meson.*|BUILD.*|WORKSPACE.*"
    r"|\.bazelrc|configure.*|.+\.(?:mk|cmake|bzl|in|am|ac|sh|ninja)"
)
HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".def")
SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".cu")
_INCLUDE = re.compile(rb'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+)')
_QUOTED = re.compile(r"['\"\u2018]([^'\"\u2019]+)")
_MARGIN = re.compile(rb"^\s*(?:\d+ \||\+\+\+ \|\+)")  # of the source lines that GCC and clang show
_NEXT_MESSAGE = re.compile(rb"(?:warning|error)(?: #[\w-]+)?: |: In |^In file included")
_KEYWORDS = set(b"auto bool char class const double enum float int long short signed std struct unsigned void".split())
_SHORTEST_LINE = 10


@dataclass(frozen=True)
class CompileError:
    """What a failed build says of the file that did not compile. Files go by their last name."""

    failure: Outcome
    results: Path

    @cached_property
    def source(self) -> str:
        """Of the sources that failed, the one that the error is about. Others may be a build system's probes."""
        assert self.failure.compiles
        text = os.fsdecode(b"".join(self._excerpt))
        return max(self.failure.compiles.failed, key=lambda name: (name == self.blamed, text.count(name)))

    @property
    def blamed(self) -> str:
        """The file that the error's line names, which may be a header."""
        return basename((self.failure.diagnosis and self.failure.diagnosis.file) or "")

    @cached_property
    def names(self) -> list[re.Pattern[bytes]]:
        quoted = " ".join(_QUOTED.findall(self.failure.diagnosis.line if self.failure.diagnosis else ""))
        words = set(re.findall(rb"[A-Za-z_]\w{2,}", os.fsencode(quoted))) - _KEYWORDS
        return [re.compile(rb"%b\b(?<!\w%b)" % (word, word)) for word in words]  # a leading \b would make it slow

    @cached_property
    def lines(self) -> set[bytes]:
        """Those that the error's own message shows. The warnings around it show others."""
        number = (self.failure.diagnosis and self.failure.diagnosis.line_number) or 0
        message = takewhile(lambda line: not _NEXT_MESSAGE.search(line), self._excerpt[min(number, _LINES_BEFORE) :])
        shown = (_MARGIN.sub(b"", line).strip() for line in message)
        return {line for line in shown if len(line) >= _SHORTEST_LINE}

    @cached_property
    def _excerpt(self) -> list[bytes]:
        number = self.failure.diagnosis and self.failure.diagnosis.line_number
        if not (number and self.failure.log):
            return []
        with (self.results / self.failure.log).open("rb") as log:
            return list(islice(log, max(0, number - _LINES_BEFORE), number + _LINES_AFTER))


def weigh_commits(
    repository: Repository, parents: Parents, error: CompileError, read: Collection[str], activity: Activity
) -> dict[str, float]:
    """A weight for each commit, by what it changed since its first parent. `read` are the failing source's files."""
    edits = read_edits(repository, [(commit, each[0]) for commit, each in parents.items() if each], activity)
    direct = dict.fromkeys(read, _HEADER) | dict.fromkeys([error.source, error.blamed], _FILE)

    def plain_weight(edit: Edit) -> float:
        return max(direct.get(basename(each.path), 0) for each in (edit.before, edit.after))

    suspects = sorted(filter(plain_weight, edits), key=plain_weight)
    weights = {edit.commit: plain_weight(edit) for edit in suspects}
    for commit, weight in _by_content(repository, suspects[-_MAX_EDITS_READ:], error, activity):
        weights[commit] = max(weights[commit], weight)

    indirect = {edit.commit for edit in edits if _may_matter(edit)}
    shares = {commit: _INDIRECT if commit in indirect else _UNRELATED for commit in parents if commit not in weights}
    sharing = Counter(shares.values())
    return weights | {commit: share / max(sharing[share], 2) for commit, share in shares.items()}


def _by_content(
    repository: Repository, edits: Collection[Edit], error: CompileError, activity: Activity
) -> Iterator[tuple[str, float]]:
    contents = read_blobs(repository, (each.blob for edit in edits for each in (edit.before, edit.after)), activity)

    def weights(count: Callable[[bytes], int]) -> list[tuple[str, float]]:
        counts = {blob: count(text) for blob, text in contents.items()}
        pairs = [(edit.commit, counts[edit.before.blob], counts[edit.after.blob]) for edit in edits]
        return [(commit, _TEXT * abs(new - old) / max(old, new)) for commit, old, new in pairs if old != new]

    most_for_a_line = _TEXT
    for name in error.names:
        of_name = weights(partial(_count, name))
        yield from of_name
        if any(map(name.search, error.lines)) and any(weight >= EXPLAINS for _, weight in of_name):
            most_for_a_line = 2 * _FILE  # the error is about this name, so the line's other words matter little
    for line in error.lines:
        of_line = weights(partial(_count, re.compile(rb"\s*".join(map(re.escape, line.split())))))
        yield from ((commit, min(weight, most_for_a_line)) for commit, weight in of_line)


def _count(pattern: re.Pattern[bytes], text: bytes) -> int:
    return len(pattern.findall(text))


def _may_matter(edit: Edit) -> bool:
    name = basename(edit.after.path)
    return name.endswith(HEADERS) or bool(BUILD_SCRIPT.fullmatch(name)) or edit.after.mode == GITLINK


def read_by(source: str, archives: Sequence[Path]) -> set[str]:
    """The files that a source probably reads, going by the names in `#include` lines."""
    includes: dict[str, set[str]] = defaultdict(set)
    for member, content in read_members(*archives):
        if content and member.name.endswith(HEADERS + SOURCES):
            includes[basename(member.name)] |= includes_in(content.read())
    return reached_from({source}, includes)


def includes_in(text: bytes) -> set[str]:
    return set(map(os.fsdecode, _INCLUDE.findall(text)))


def reached_from(names: Collection[str], includes: Mapping[str, set[str]]) -> set[str]:
    """These files, and all that they include, at any depth."""
    found, reached = set(names), set[str]()
    while found:
        reached |= found
        found = {name for each in found for name in includes.get(each, ())} - reached
    return reached
