"""The commits that lie between two others, and what each of them changed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from orchestrator.errors import InputError
from orchestrator.sources.git.command import records
from orchestrator.sources.git.repository import Repository
from orchestrator.support.activity import Activity

_Graph = Mapping[str, tuple[str, ...]]
_AUTHOR = re.compile(rb"([^<]*)(?:<.*> +(\d+) ([+-])(\d\d)(\d\d))?")


@dataclass(frozen=True)
class FileVersion:
    """A file in one commit. `blob` is all zeros where the commit lacks it."""

    path: str
    mode: str
    blob: str


@dataclass(frozen=True)
class Edit:
    """What `commit` did to one file. A renamed file has another path `after`."""

    commit: str
    before: FileVersion
    after: FileVersion


@dataclass(frozen=True)
class CommitRange:
    """The commits between two ends, as full hashes."""

    good: str
    bad: str
    base: str  # the merge base, and so one of the ends if that is the other's ancestor
    parents: _Graph  # each commit that an end reaches and `base` does not, with all of its parents in order

    @property
    def commits(self) -> set[str]:
        """All that a search may want to build."""
        return {self.base, *self.parents, *(parent for parents in self.parents.values() for parent in parents)}


@dataclass(frozen=True)
class CommitNote:
    """A commit as a report shows it, in printable text. A bisect stores it, so its fields keep their names."""

    subject: str
    author: str  # a name alone
    date: str  # the author's, in ISO 8601 with a time and an offset
    files: tuple[str, ...]

    @classmethod
    def of(cls, stored: bytes, files: tuple[str, ...] = ()) -> "CommitNote":
        """Parse a commit as git stores it."""
        head, _, message = stored.partition(b"\n\n")
        fields = dict(line.partition(b" ")[::2] for line in head.split(b"\n"))
        encoding = _decode_escaped(fields.get(b"encoding", b"utf-8"))
        author = _AUTHOR.match(fields.get(b"author", b""))
        assert author  # every part of the pattern may be empty
        paragraph = re.split(rb"\n\s*\n", message.strip(), maxsplit=1)[0]
        subject = b" ".join(line.strip() for line in paragraph.split(b"\n"))
        name = author[1].strip()
        return cls(_decode_escaped(subject, encoding), _decode_escaped(name, encoding), _date(author), files)


def find_range(repository: Repository, good: str, bad: str, activity: Activity) -> CommitRange | None:
    """What lies between two commits, or None if the history behind a shallow cut could change the answer."""
    # The whole graph, because git's own `A..B` trusts commit dates and goes wrong where clocks did.
    listed = repository.git(activity).read("rev-list", "--parents", good, bad, "--")
    graph = {commit: tuple(parents) for commit, *parents in map(str.split, listed.splitlines())}
    cuts = repository.cut_commits(activity).keys() & graph.keys()
    common = _reachable(graph, good) & _reachable(graph, bad)
    if not common:
        if cuts:
            return None
        raise InputError(
            f"Commits {good[:12]} and {bad[:12]} have no ancestor in common, so nothing lies between them. "
            "Give two commits of one history."
        )
    newest = common - {parent for commit in common for parent in graph[commit]}
    base = next(commit for commit in graph if commit in newest)
    below = _reachable(graph, base)
    span = {commit: parents for commit, parents in graph.items() if commit not in below}
    if cuts and not _clear_of(cuts, span, graph):
        return None
    return CommitRange(good, bad, base, span)


def read_edits(repository: Repository, pairs: Sequence[tuple[str, str]], activity: Activity) -> list[Edit]:
    """What each commit changed since the older one that it is paired with, in the order of the pairs."""
    query = [f"{commit} {older}" for commit, older in pairs]
    options = ("--stdin", "-r", "-z", "--raw", "--no-abbrev", "-M", "--ignore-submodules=none")
    fields = iter(records(repository.git(activity).read("diff-tree", *options, lines=query)))
    edits, commit = [], ""
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old_blob, new_blob, status = field[1:].split()
        old_path = next(fields)
        new_path = next(fields) if status.startswith("R") else old_path
        edits.append(Edit(commit, FileVersion(old_path, old_mode, old_blob), FileVersion(new_path, new_mode, new_blob)))
    return edits


def read_blobs(repository: Repository, blobs: Iterable[str], activity: Activity) -> dict[str, bytes]:
    """The content of each. Those that the repository lacks, such as a submodule's commit, are empty."""
    contents = dict.fromkeys(blobs, b"")
    return contents | {name: content for name, _, content in repository.objects(contents, activity)}


def changed_files(repository: Repository, commit: str, against: str | None, activity: Activity) -> tuple[str, ...]:
    """The files that differ, or every file if there is nothing to compare against. A renamed one has both names."""
    options = ("-r", "-z", "--name-only", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
    listed = repository.git(activity).read("diff-tree", *options, against or "--root", commit, "--")
    return tuple(_decode_escaped(name) for name in sorted(map(os.fsencode, records(listed))))


def lacks_files(repository: Repository, commits: Iterable[str], activity: Activity) -> bool:
    """Whether this is a partial clone that could not check out all of these."""
    options = ("--objects", "--no-walk", "--missing=print", "--quiet", "--stdin")
    return repository.is_partial() and bool(repository.git(activity).read("rev-list", *options, lines=commits))


def _reachable(graph: _Graph, tip: str) -> set[str]:
    seen, waiting = {tip}, [tip]
    while waiting:
        fresh = set(graph[waiting.pop()]) - seen
        seen |= fresh
        waiting += fresh
    return seen


def _clear_of(cuts: set[str], span: _Graph, graph: _Graph) -> bool:
    """Whether the whole span descends from every cut. A commit that does not may be a cut's hidden ancestor."""
    oldest = (commit for commit, parents in span.items() if span.keys().isdisjoint(parents))
    return cuts.isdisjoint(span) and all(cuts <= _reachable(graph, commit) for commit in oldest)


def _decode_escaped(raw: bytes, encoding: str = "utf-8") -> str:
    """Decode for display. Control characters, and bytes that are not text, become backslash escapes."""
    try:
        text = raw.decode(encoding, "backslashreplace")
    except (LookupError, ValueError):
        text = raw.decode("utf-8", "backslashreplace")
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def _date(author: re.Match[bytes]) -> str:
    """The date in ISO 8601, or nothing for one that makes no sense, as imported histories have."""
    if not author[2]:
        return ""
    offset = timedelta(hours=int(author[4]), minutes=int(author[5]))
    try:
        return datetime.fromtimestamp(int(author[2]), timezone(-offset if author[3] == b"-" else offset)).isoformat()
    except (ValueError, OverflowError, OSError):
        return ""
