"""Commits a site to a branch with git's plumbing, so that no working tree or index is touched."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError, InputError
from orchestrator.publishing.ownership import Destination, Kind
from orchestrator.sources.git.command import Git, GitOutput, network_environment
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder
from orchestrator.support.retries import with_retries

Files = Callable[[Destination], Iterator[tuple[str, bytes]]]

_GIT_SECONDS = 600
_KINDS: dict[str, Kind] = {"100644": "file", "100755": "file", "040000": "folder"}


@dataclass(frozen=True)
class _Tree:
    """The files of a commit, as a `Destination`."""

    title: str
    listing: dict[str, tuple[Kind, str]]  # the kind and the object of each path
    content: Callable[[str], bytes]  # reads an object

    def kind(self, name: str) -> Kind | None:
        return self.listing[name][0] if name in self.listing else None

    def read(self, name: str) -> bytes | None:
        return self.content(self.listing[name][1]) if self.kind(name) == "file" else None


class Branch:
    """A branch of the repository that `folder` is in, which holds a site."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name, self._ref, self._folder = name, f"refs/heads/{name}", folder
        if not self._git("rev-parse", "--git-dir").exit.ok:
            raise InputError("--branch: this folder is in no git repository. Run it in one, or use --site.")
        if name.startswith("-") or name == "HEAD" or not self._git("check-ref-format", self._ref).exit.ok:
            raise InputError(f"--branch: {name!r} is not a branch name. Give one such as gh-pages.")
        if f"branch {self._ref}" in self._text("worktree", "list", "--porcelain").splitlines():
            raise InputError(f"--branch: {name} is checked out, and its files would go stale. Name another branch.")

    def publish(self, files: Files, message: str, *, push: bool) -> bool:
        """Commits the files. Returns whether the branch changed, here or on the remote."""
        remotes = self._text("remote").split()
        only = remotes[0] if len(remotes) == 1 else None
        remote = "origin" if "origin" in remotes else only
        if push and not remote:
            raise InputError("--push: this repository has no remote named origin, or several others. Add `origin`.")
        return with_retries(lambda: self._publish(files, message, remote, push=push), Activity())

    def _publish(self, files: Files, message: str, remote: str | None, *, push: bool) -> bool:
        ours = self._commit_of(self._ref)
        theirs = self._fetch(remote) if push and remote else self._commit_of(f"refs/remotes/{remote}/{self._name}")
        parents = self._parents(ours, theirs)
        tip = self._commit(parents, files, message)
        if tip != ours:
            self._text("update-ref", "-m", "cudamatrix publish", self._ref, tip, ours or "")
        if push and remote and tip != theirs:
            reply = self._git("push", "--porcelain", "--", remote, f"{tip}:{self._ref}")
            if not reply.exit.ok:
                raise InfrastructureError(
                    f"The site is committed to {self._name}, but the push failed: {reply.stderr}",
                    Category.NETWORK,
                    hint="Check that you may push there, and publish again.",
                    transient=b"[rejected]" in reply.output,  # someone else pushed first
                )
        return tip != ours or (push and tip != theirs)

    def _parents(self, ours: str | None, theirs: str | None) -> list[str]:
        """The next commit's parents. Where the two have diverged, the remote's site is the base, and both are kept."""
        if not (ours and theirs):
            return list(filter(None, (ours, theirs)))
        for older, newer in ((ours, theirs), (theirs, ours)):
            if self._git("merge-base", "--is-ancestor", older, newer).exit.ok:
                return [newer]
        return [theirs, ours]

    def _commit(self, parents: list[str], files: Files, message: str) -> str:
        with scratch_folder() as scratch:
            names = []
            for number, (name, content) in enumerate(files(self._tree(parents[0] if parents else None))):
                (scratch / str(number)).write_bytes(content)
                names.append(name)
            paths = "".join(f"{scratch / str(number)}\n" for number in range(len(names)))
            blobs = self._text("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths).split()
            own = {"GIT_INDEX_FILE": str(scratch / "index")}
            self._text("read-tree", *(parents[:1] or ["--empty"]), env=own)
            listing = "".join(f"100644 {blob}\t{name}\0" for blob, name in zip(blobs, names, strict=True))
            self._text("update-index", "-z", "--index-info", stdin=listing, env=own)
            tree = self._text("write-tree", env=own)
        if len(parents) == 1 and tree == self._text("rev-parse", f"{parents[0]}^{{tree}}"):
            return parents[0]
        after = [word for parent in parents for word in ("-p", parent)]
        return self._text("commit-tree", tree, *after, stdin=message, env=self._identity())

    def _fetch(self, remote: str) -> str | None:
        listed = self._git("ls-remote", "--exit-code", "--", remote, self._ref)
        if listed.exit.code == 2:
            return None
        copy = f"refs/remotes/{remote}/{self._name}"
        fetch = ("fetch", "--no-tags", "--no-recurse-submodules", "--", remote, f"+{self._ref}:{copy}")
        reply = self._git(*fetch) if listed.exit.ok else listed
        if not reply.exit.ok:
            raise InfrastructureError(
                f"Cannot read {remote}: {reply.stderr}", Category.NETWORK, hint="Check its URL and your credentials."
            )
        return self._commit_of(copy)

    def _identity(self) -> dict[str, str]:
        """The variables that name a commit's author: the caller, or else the tool, as a CI job has no name."""
        given = {name: os.environ[name] for name in os.environ if name.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_"))}
        stated = ("-c", "user.useConfigOnly=true", "var")  # git would make one up from the names of user and host
        if all(self._git(*stated, f"GIT_{role}_IDENT", env=given).exit.ok for role in ("AUTHOR", "COMMITTER")):
            return given
        tool = {"NAME": "cudamatrix", "EMAIL": "cudamatrix@localhost"}
        return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in tool.items()}

    def _commit_of(self, ref: str) -> str | None:
        return self._git("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}").output.decode().strip() or None

    def _tree(self, commit: str | None) -> _Tree:
        listing = {}
        lines = self._text("ls-tree", "-r", "-t", "-z", "--full-tree", commit) if commit else ""
        for line in filter(None, lines.split("\0")):
            details, _, name = line.partition("\t")
            mode, _, blob = details.split()
            listing[name] = (_KINDS.get(mode, "other"), blob)
        return _Tree(f"The branch {self._name}", listing, lambda blob: self._git("cat-file", "blob", blob).checked())

    def _text(self, *arguments: str, stdin: str = "", env: dict[str, str] | None = None) -> str:
        return os.fsdecode(self._git(*arguments, stdin=stdin, env=env).checked()).strip()

    def _git(self, *arguments: str, stdin: str = "", env: dict[str, str] | None = None) -> GitOutput:
        environment = network_environment() | (env or {})
        options = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        return Git(self._folder, Activity(), environment, options, _GIT_SECONDS).run(*arguments, lines=[stdin], end="")
