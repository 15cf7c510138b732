"""Cuts a patch into its diffs of one file each, and refuses what git would silently pass over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from orchestrator.errors import InputError
from orchestrator.matrix.model import Patch

_START = re.compile(
    rb"^(?:diff --git .*\n(?:(?:(?:old|new|deleted|copy|rename|(?:dis)?similarity|index) |--- |\+\+\+ ).*\n)*"
    rb"(?:GIT binary patch\n(?:(?:literal|delta) \d+\n(?:\S+\n)*\n?)+)?|--- .*\n\+\+\+ .*\n(?=@@ ))",
    re.M,
)
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@.*\n")
_LINE = re.compile(rb".*\n(?:\\ .*\n)?")  # with the note that it has no ending
_SURPLUS = re.compile(rb"(?: .*\n)*(?:\+|-(?!-))")  # a mail's signature and the next header start with two dashes
_NO_CONTENT = re.compile(rb"^Binary files .* differ$", re.M)
_SUBMODULE = re.compile(rb"^[-+]Subproject commit [0-9a-f]{40}", re.M)
_MAIL = re.compile(rb"^From \w+ \w{3} \w{3} ", re.M)

# The old and the new name of a file, as git and diff give them.
_NAMES = re.compile(
    rb'^diff --git "?(\S+).*? "?([^\s/]+/|\S+$)|^--- "?(?!/dev/null)([^\t\n]+).*\n\+\+\+ "?(?!/dev/null)([^\t\n]+)',
    re.M,
)


@dataclass(frozen=True)
class Diff:
    """What a patch does to one file."""

    header: bytes
    hunks: bytes
    mail: int  # which one of a series it is in

    @property
    def is_copy(self) -> bool:
        return b"\ncopy from " in self.header

    @property
    def removes_a_name(self) -> bool:
        return b"\nrename from " in self.header or b"\ndeleted file " in self.header

    def with_either_line_end(self) -> list["Diff"]:
        """As it is, for a file with LF, and for one with CRLF."""
        bare = re.sub(rb"(?m)^\n", b" \n", self.hunks.replace(b"\r\n", b"\n"))
        others = bare, re.sub(rb"(?m)^([-+ ].*)\n(?!\\)", rb"\1\r\n", bare)
        return [replace(self, hunks=hunks) for hunks in dict.fromkeys([self.hunks, *others])]

    def unpinned(self) -> "Diff":
        """Git holds a hunk of the first line to the top of the file. This one may have moved down."""
        return replace(self, hunks=re.sub(rb"\A@@ -1(,\d+)? \+1\b", rb"@@ -2\1 +2", self.hunks))


def diffs_in(patch: Patch) -> Iterator[Diff]:
    """The diffs of a patch that git can read, in their order."""
    content, at, mail = patch.content, 0, 0
    while True:
        start = _START.search(content, at)
        between = content, at, start.start() if start else len(content)
        if binary := _NO_CONTENT.search(*between):
            raise _fault(patch, binary.start(), "lacks a binary file's content", "Write it with `git diff --binary`.")
        if not start:
            return
        mail += bool(_MAIL.search(*between))
        at = _end_of_hunks(patch, start.end())
        if moved := _SUBMODULE.search(content, start.end(), at):
            remedy = "Write it with `git diff --submodule=diff`."
            raise _fault(patch, moved.start(), "has a submodule's commit in place of its changes", remedy)
        yield Diff(start[0], content[start.end() : at], mail)


def prefix_length(patch: Patch) -> int:
    """How many folders at the start of its names are no part of the path: one for `a/x` and `b/x`, or for `./x`."""
    if re.search(rb"(?m)^diff --git (.+) .*\n(?:[^d].*\n){1,3}?(?:rename|copy) from \1\n", patch.content):
        return 0
    if not (found := _NAMES.search(patch.content)):  # it only adds or deletes files
        return int(bool(re.search(rb'(?m)^(?:---|\+\+\+) "?[ab.]/', patch.content)))
    (old, slash, _), (new, _, _) = (name.partition(b"/") for name in found.groups() if name)
    return int(bool(slash) and (old != new or old == b"."))


def _end_of_hunks(patch: Patch, at: int) -> int:
    content = patch.content
    while hunk := _HUNK.match(content, at):
        old, new = (int(count or 1) for count in hunk.group(2, 3))
        if not old and int(hunk[1]):  # git would put them at the end of the file
            raise _fault(patch, at, "adds lines with no context", "Write it again without -U0.")
        at = hunk.end()
        while (old > 0 or new > 0) and (line := _LINE.match(content, at)):
            old, new, at = old - (line[0][:1] != b"+"), new - (line[0][:1] != b"-"), line.end()
        if _SURPLUS.match(content, at):
            raise _fault(patch, at, "goes on past the end of a hunk", "Write it again, and do not edit it by hand.")
    return at


def _fault(patch: Patch, at: int, what: str, remedy: str) -> InputError:
    line = patch.content.count(b"\n", 0, at) + 1
    return InputError(f"{patch.where}: {patch.name!r} {what}, at its line {line}. {remedy}")
