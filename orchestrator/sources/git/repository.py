"""What can be read from any repository, whether it is the user's own or a mirror."""

import io
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sources.git.command import Git
from orchestrator.support.activity import Activity
from orchestrator.support.urls import is_path


@dataclass(frozen=True)
class History:
    """All that goes into a checkout's `.git`."""

    commit: str
    tags: dict[str, str]
    boundary: list[str]  # the commits at which a shallow history is cut
    partial: bool
    origin: str | None


@dataclass(eq=False, repr=False)
class Repository:
    """A git repository that we read."""

    location: str  # may hold credentials
    origin: str | None  # the URL that a snapshot may record, which never does
    git_dir: Path
    shared_dir: Path  # has the objects, and differs from `git_dir` only in a linked worktree

    def git(self, activity: Activity) -> Git:
        anywhere = Path(self.git_dir.anchor)  # git's own error, not the system's, if the repository has gone
        return Git(anywhere, activity, options=[f"--git-dir={self.git_dir}"])

    def find(self, ref: str, activity: Activity) -> str | None:
        """The commit that a ref names now. A mirror fetches it if need be."""
        return self.look_up(ref, activity)

    def look_up(self, revision: str, activity: Activity) -> str | None:
        """The commit that a revision names among the objects at hand. As input, it cannot pass for an option."""
        if not revision or any(character in revision for character in "\0\r\n"):
            return None
        query = revision if revision.startswith(":/") else f"{revision}^{{commit}}"
        answer = self.git(activity).read("cat-file", "--batch-check=%(objecttype) %(objectname)", lines=[query])
        found = re.fullmatch(r"commit ([0-9a-f]+)", answer)
        return found[1] if found else None

    def history(self, commit: str, activity: Activity) -> History:
        tags = self.tags(activity, f"--merged={commit}")
        boundary: set[str] = set()
        if self.is_shallow():
            roots = self.git(activity).read("rev-list", "--max-parents=0", commit, "--")
            boundary = set(roots.split()) & set(self.shallow_file().split())
        return History(commit, tags, sorted(boundary), self.is_partial(), self.origin)

    def tags(self, activity: Activity, *filters: str) -> dict[str, str]:
        listed = self.git(activity).read("for-each-ref", *filters, "--format=%(refname) %(objectname)", "refs/tags")
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def objects(self, names: Collection[str], activity: Activity) -> Iterator[tuple[str, bytes, bytes]]:
        """The hash, type and content of each, in one git call. Those that the repository lacks are left out."""
        if not names:
            return
        output = io.BytesIO(self.git(activity).run("cat-file", "--batch", lines=names).checked())
        for line in output:
            if header := re.fullmatch(rb"([0-9a-f]+) (\w+) (\d+)\n", line):
                yield header[1].decode(), header[2], output.read(int(header[3]))

    def commits(self, names: Collection[str], activity: Activity) -> dict[str, bytes]:
        """Those that the repository has, by full hash, as git stores them: no setting, graft or cut has a say."""
        return {name: stored for name, kind, stored in self.objects(names, activity) if kind == b"commit"}

    def cut_commits(self, activity: Activity) -> dict[str, tuple[str, ...]]:
        """Where a shallow history ends, with the parents that it hides. Git may list a true root, which hides none."""
        listed = self.commits(self.shallow_file().split(), activity)
        return {commit: parents_of(stored) for commit, stored in listed.items() if parents_of(stored)}

    def shallow_file(self) -> str:
        return (self.shared_dir / "shallow").read_text() if self.is_shallow() else ""

    def is_shallow(self) -> bool:
        return (self.shared_dir / "shallow").exists()

    def is_partial(self) -> bool:
        return any((self.shared_dir / "objects/pack").glob("*.promisor"))


class LocalRepository(Repository):
    """A repository of the user's, which is only ever read."""

    @classmethod
    def at(cls, path: Path, activity: Activity) -> "LocalRepository | None":
        """The repository whose top is this folder. One that merely encloses it does not count."""
        if not os.path.lexists(path / ".git") and not os.path.exists(path / "HEAD"):
            return None
        path = path.resolve()
        reply = Git(path, activity).run("rev-parse", "--show-prefix", "--absolute-git-dir", "--git-common-dir")
        if "not a git repository" in reply.stderr:
            return None
        prefix, git_dir, shared_dir = os.fsdecode(reply.checked()).split("\n")[:3]
        return None if prefix else cls(str(path), None, Path(git_dir), (path / shared_dir).resolve())

    def setting(self, key: str, activity: Activity) -> str:
        return self.git(activity).read("config", "--default=", "--get", key)

    def upstream(self, activity: Activity) -> str:
        """Where this was cloned from: its origin, or else its only remote, or nothing."""
        url = self.setting("remote.origin.url", activity)
        if not url and len(remotes := self.git(activity).read("remote").split()) == 1:
            url = self.setting(f"remote.{remotes[0]}.url", activity)
        return os.path.join(self.location, url) if url and is_path(url) else url


def parents_of(stored: bytes) -> tuple[str, ...]:
    """The parents that a stored commit names."""
    head = os.fsdecode(stored.partition(b"\n\n")[0])
    return tuple(re.findall(r"^parent (.*)", head, re.MULTILINE))
