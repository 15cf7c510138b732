"""Finds the stretches of history in which something else may have mended a failure for a while. Only a run can tell.

Beside the lines that broke, a failure depends on its *conditions*: the build's options, the directives of the files
that the failing source reads, the lines there with a name that the error quotes, and the submodules. A mend that did
not last takes two commits that change those, so the commits between two such changes are a stretch to try.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from posixpath import basename, splitext
from typing import NamedTuple

from orchestrator.bisection.suspects import BUILD_SCRIPT, HEADERS, SOURCES, CompileError, includes_in, reached_from
from orchestrator.sources.git.command import GITLINK
from orchestrator.sources.git.history import FileVersion, read_blobs, read_edits
from orchestrator.sources.git.repository import Repository
from orchestrator.support.activity import Activity

_SCRIPT_COMMENT = re.compile(rb"(?:^|\s)#.*")
_CODE_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_OPTION = re.compile(
    rb"""(?<![\w-])(?:-[DUI] ?|-(?:include|isystem|x|ccbin|std|arch|rdc)[ =]|-[flmOW]\B"""
    rb"""|--?(?:expt|extended)|--std[ =])[^\s'"\]),;]+"""
)
_TARGET = re.compile(rb"\b(?:compute|sm)_\d+")
# How CMake, Meson, setuptools and a Makefile's switches say the same with no option.
_SETTING = re.compile(
    rb"_STANDARD|_std|_definitions|_macros|include_dir|_ARCHITECTURES|link_libraries|\boption\(|_BUILD_TYPE"
    rb"|^\s*\w+\s*[:?]?=\s*(?:[01]|yes|no|on|off|true|false)\s*$",
    re.IGNORECASE,
)
_STANDARD = re.compile(rb"(?:-|_)std|_STANDARD")
_DIRECTIVE = re.compile(rb"\s*(?:#\s*(?:include|define|undef|if|el|pragma)|using\b|typedef\b)")


class _Condition(NamedTuple):
    """A line or an option of one file."""

    file: str
    text: bytes
    is_suspect: bool  # it bears on the error, so whichever change comes next may have undone its effect


@dataclass(frozen=True)
class Conditions:
    """Reads the conditions of one failure from a history. `error` is None unless a file failed to compile."""

    repository: Repository
    activity: Activity
    failing_name: str = ""  # of the file that the error names, if any
    error: CompileError | None = None
    read: frozenset[str] = frozenset()  # the names of the files that the failing source reads at the bad end

    def stretches(self, line: Sequence[str]) -> list[Sequence[str]]:
        """The fewest stretches of a line of commits that leave no passing change of a condition untried."""
        changes = self._changes(line)
        spans = [(start, end) for start, end in pairwise(changes) if any(each.is_suspect for each in changes[start])]
        last: dict[_Condition, tuple[int, int]] = {}
        gained_header = None
        for position, change in changes.items():
            for condition, step in change.items():
                if condition in last and last[condition][1] * step < 0:
                    spans.append((last[condition][0], position))
                last[condition] = position, step
            # What one header brought in may go away with the `#include` of another.
            headers = [step for condition, step in change.items() if includes_in(condition.text)]
            if gained_header and min(headers, default=0) < 0:
                spans.append((gained_header, position))
                gained_header = None
            gained_header = position if max(headers, default=0) > 0 else gained_header
        return [line[start:end] for start, end in _overlaps(spans)]

    def _changes(self, line: Sequence[str]) -> dict[int, dict[_Condition, int]]:
        """By its position, for each commit that changes conditions, how much more often it has each of them."""
        edits = read_edits(self.repository, [(new, old) for old, new in pairwise(line)], self.activity)
        edits = [edit for edit in edits if self._may_matter(edit.before) or self._may_matter(edit.after)]
        files = {file for edit in edits for file in (edit.before, edit.after)}
        contents = read_blobs(self.repository, (file.blob for file in files), self.activity)
        includes: dict[str, set[str]] = defaultdict(set)
        for file in files:
            includes[basename(file.path)] |= includes_in(contents[file.blob])
        read = reached_from(self.read, includes) | {self.failing_name}  # with those that it read only for a while
        held = {file: Counter(self._conditions(file, contents[file.blob], read)) for file in files}
        steps: dict[str, Counter[_Condition]] = defaultdict(Counter)
        for edit in edits:
            steps[edit.commit].update(held[edit.after])
            steps[edit.commit].subtract(held[edit.before])
        changes = ({each: step for each, step in steps[commit].items() if step} for commit in line)
        return {position: change for position, change in enumerate(changes) if change}

    def _may_matter(self, file: FileVersion) -> bool:
        name = basename(file.path)
        is_code = name == self.failing_name or name in self.read or (self.error and name.endswith(HEADERS))
        return bool(is_code or file.mode == GITLINK or (BUILD_SCRIPT.fullmatch(name) and file.path[0] != "."))

    def _conditions(self, file: FileVersion, content: bytes, read: set[str]) -> Iterator[_Condition]:
        name, names = basename(file.path), self.error.names if self.error else []
        if file.mode == GITLINK:
            yield _Condition(name, file.blob.encode(), False)
        elif name in read:
            for line in _CODE_COMMENT.sub(b"", content).splitlines():
                has_name = any(each.search(line) for each in names)
                if _DIRECTIVE.match(line) or has_name:
                    is_suspect = has_name and (name != self.failing_name or bool(_DIRECTIVE.match(line)))
                    yield _Condition(name, b"".join(line.split()), is_suspect)
        elif not name.endswith(HEADERS + SOURCES):
            script = _SCRIPT_COMMENT.sub(b"", content)
            targets = _TARGET.findall(script) if not self.error or self.error.source.endswith(".cu") else []
            for text in [*_OPTION.findall(script), *targets, *filter(_SETTING.search, script.splitlines())]:
                is_named = any(each.search(text.replace(b"-D", b" ")) for each in names)
                yield _Condition(name, b"".join(text.split()), is_named or bool(self.error and _STANDARD.search(text)))
            if self.error:  # a build that leaves the file out has no error
                stem = re.escape(splitext(self.error.source)[0].encode(errors="replace"))
                yield from (_Condition(name, text, False) for text in re.findall(rb"\b%b\.\w+" % stem, script))


def _overlaps(spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The fewest spans such that each of the given ones holds one of them whole."""
    chosen: list[tuple[int, int]] = []
    for start, end in sorted(spans, key=lambda span: span[1]):
        if chosen and start < chosen[-1][1]:
            chosen[-1] = max(start, chosen[-1][0]), chosen[-1][1]
        else:
            chosen.append((start, end))
    return chosen
