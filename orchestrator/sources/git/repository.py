"""What can be read from any repository, whether it is the user's own or a mirror."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

from orchestrator.sources.git.command import reading_environment, run_git
from orchestrator.support.activity import Activity
from orchestrator.support.urls import is_path

_AUTHOR = re.compile(rb"([^<]*)(?:<.*> +(\d+) ([+-])(\d\d)(\d\d))?")


@dataclass(frozen=True)
class History:
    """All that goes into a checkout's `.git`."""

    commit: str
    tags: dict[str, str]
    boundary: list[str]  # the commits at which a shallow history is cut
    partial: bool
    origin: str | None


@dataclass(frozen=True)
class CommitObject:
    """A commit as git stores it, where no setting, graft or shallow cut can change what it says."""

    parents: tuple[str, ...]
    subject: str
    author: str
    date: str


class Repository:
    """A git repository that we read."""

    def __init__(self, location: str, origin: str | None, git_dir: Path, shared_dir: Path) -> None:
        self.location = location  # may hold credentials
        self.origin = origin  # the URL that a snapshot may record, which never does
        self.git_dir = git_dir
        self.shared_dir = shared_dir  # has the objects, and differs from `git_dir` only in a linked worktree

    def find(self, ref: str, activity: Activity) -> str | None:
        """The commit that a ref names now. A mirror fetches it if need be."""
        return self.look_up(ref, activity)

    def look_up(self, revision: str, activity: Activity) -> str | None:
        """The commit that a revision names among the objects at hand. As input, it cannot pass for an option."""
        if not revision or any(character in revision for character in "\0\r\n"):
            return None
        query = revision if revision.startswith(":/") else f"{revision}^{{commit}}"
        answer = self.read("cat-file", "--batch-check=%(objecttype) %(objectname)", activity=activity, stdin=query)
        found = re.fullmatch(r"commit ([0-9a-f]+)\n", answer)
        return found[1] if found else None

    def history(self, commit: str, activity: Activity) -> History:
        tags = self.tags(activity, f"--merged={commit}")
        boundary: set[str] = set()
        if self.is_shallow():
            roots = self.read("rev-list", "--max-parents=0", commit, "--", activity=activity)
            boundary = set(roots.split()) & set(self.shallow_file().split())
        return History(commit, tags, sorted(boundary), self.is_partial(), self.origin)

    def tags(self, activity: Activity, *filters: str) -> dict[str, str]:
        command = ("for-each-ref", *filters, "--format=%(refname) %(objectname)", "refs/tags")
        listed = self.read(*command, activity=activity)
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def objects(self, names: Iterable[str], activity: Activity) -> Iterator[tuple[str, bytes, bytes]]:
        """The hash, type and content of each, in one git call. Those that the repository lacks are left out."""
        if not (query := "".join(f"{name}\n" for name in names)):
            return
        output = io.BytesIO(os.fsencode(self.read("cat-file", "--batch", activity=activity, stdin=query)))
        for line in output:
            if header := re.fullmatch(rb"([0-9a-f]+) (\w+) (\d+)\n", line):
                yield header[1].decode(), header[2], output.read(int(header[3]))

    def commits(self, names: Iterable[str], activity: Activity) -> dict[str, CommitObject]:
        """Those of the commits that the repository has, by full hash."""
        return {name: _parse_commit(raw) for name, kind, raw in self.objects(names, activity) if kind == b"commit"}

    def cut_commits(self, activity: Activity) -> dict[str, tuple[str, ...]]:
        """Where a shallow history ends, with the parents that it hides. Git may list a true root, which hides none."""
        listed = self.commits(self.shallow_file().split(), activity)
        return {commit: stored.parents for commit, stored in listed.items() if stored.parents}

    def shallow_file(self) -> str:
        return (self.shared_dir / "shallow").read_text() if self.is_shallow() else ""

    def is_shallow(self) -> bool:
        return (self.shared_dir / "shallow").exists()

    def is_partial(self) -> bool:
        return any((self.shared_dir / "objects/pack").glob("*.promisor"))

    def read(self, *arguments: str, activity: Activity, stdin: str = "") -> str:
        command = [f"--git-dir={self.git_dir}", *arguments]
        anywhere = Path(self.git_dir.anchor)  # git's own error, not the system's, if the repository has gone
        reply = run_git(command, anywhere, reading_environment(), activity, stdin=os.fsencode(stdin))
        return os.fsdecode(reply.checked())


class LocalRepository(Repository):
    """A repository of the user's, which is only ever read."""

    @classmethod
    def at(cls, path: Path, activity: Activity) -> "LocalRepository | None":
        """The repository whose top is this folder. One that merely encloses it does not count."""
        if not os.path.lexists(path / ".git") and not os.path.exists(path / "HEAD"):
            return None
        path = path.resolve()
        command = ["rev-parse", "--show-prefix", "--absolute-git-dir", "--git-common-dir"]
        reply = run_git(command, path, reading_environment(), activity)
        if "not a git repository" in reply.stderr:
            return None
        prefix, git_dir, shared_dir = os.fsdecode(reply.checked()).split("\n")[:3]
        return None if prefix else cls(str(path), None, Path(git_dir), (path / shared_dir).resolve())

    def setting(self, key: str, activity: Activity) -> str:
        return self.read("config", "--default=", "--get", key, activity=activity).removesuffix("\n")

    def upstream(self, activity: Activity) -> str:
        """Where this was cloned from: its origin, or else its only remote, or nothing."""
        url = self.setting("remote.origin.url", activity)
        if not url and len(remotes := self.read("remote", activity=activity).split()) == 1:
            url = self.setting(f"remote.{remotes[0]}.url", activity)
        return os.path.join(self.location, url) if url and is_path(url) else url


def decode_escaped(raw: bytes, encoding: str = "utf-8") -> str:
    """Decode for display. Control characters, and bytes that are not text, become backslash escapes."""
    try:
        text = raw.decode(encoding, "backslashreplace")
    except (LookupError, ValueError):
        text = raw.decode("utf-8", "backslashreplace")
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def _parse_commit(raw: bytes) -> CommitObject:
    head, _, message = raw.partition(b"\n\n")
    fields = [line.partition(b" ")[::2] for line in head.split(b"\n")]
    encoding = decode_escaped(dict(fields).get(b"encoding", b"utf-8"))
    author = _AUTHOR.match(dict(fields).get(b"author", b""))
    assert author  # every part of the pattern may be empty
    paragraph = re.split(rb"\n\s*\n", message.strip(), maxsplit=1)[0]
    return CommitObject(
        parents=tuple(value.decode() for key, value in fields if key == b"parent"),
        subject=decode_escaped(b" ".join(line.strip() for line in paragraph.split(b"\n")), encoding),
        author=decode_escaped(author[1].strip(), encoding),
        date=_date(author),
    )


def _date(author: re.Match[bytes]) -> str:
    """The date in ISO 8601, or nothing for one that makes no sense, as imported histories have."""
    if not author[2]:
        return ""
    offset = timedelta(hours=int(author[4]), minutes=int(author[5]))
    try:
        return datetime.fromtimestamp(int(author[2]), timezone(-offset if author[3] == b"-" else offset)).isoformat()
    except (ValueError, OverflowError, OSError):
        return ""
