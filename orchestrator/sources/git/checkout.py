"""Writes a commit and its submodules into a folder, the same whatever the user's git settings are."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.archive import LATEST, MTIME, archive_path, is_intact, pack, require_within_limit
from orchestrator.sources.git import git_dir as git_folder
from orchestrator.sources.git.command import GitFailure, neutral_environment, records, run_git
from orchestrator.sources.git.repository import History, Repository
from orchestrator.sources.git.submodules import locate, parse_submodules
from orchestrator.sources.snapshot import EVERYTHING, Omission, PathSelection, Reason, Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked, scratch_folder
from orchestrator.support.files import read_sealed, remove_tree, write_sealed
from orchestrator.support.hashing import digest, file_digest

# MERGED Git LFS: a pointer file stands for content that may be in the repository's own store.
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:([0-9a-f]{64})\s+size \d+\s*")
_POINTER_SIZES = range(120, 200)


def pointed_at(path: Path) -> str | None:
    """The hash of the real content, if this is a pointer."""
    with suppress(FileNotFoundError):
        status = path.lstat()
        is_likely = stat.S_ISREG(status.st_mode) and status.st_size in _POINTER_SIZES
        if is_likely and (pointer := _POINTER.fullmatch(path.read_bytes())):
            return pointer[1].decode()
    return None


def stored_at(git_dir: Path, checksum: str) -> Path:
    return git_dir / "lfs/objects" / checksum[:2] / checksum[2:4] / checksum


def supply(pointer: Path, stored: Iterable[Path], target: Path) -> bool:
    """Write the real file to `target`, with the pointer's mode, if one of these has it whole."""
    for path in stored:
        if path.is_file() and file_digest(path) == path.name:
            mode = stat.S_IMODE(pointer.stat().st_mode)
            shutil.copyfile(path, target)
            target.chmod(mode)
            return True
    return False


_GITLINK = "160000"
_ALTERNATES = ".git/objects/info/alternates"


@dataclass(frozen=True)
class Checkout:
    """`histories` collects what went into each `.git`, parents first, and `sizes` the files below `root`."""

    root: Path
    mirror_of: Callable[[str], Repository]
    activity: Activity
    histories: list[History] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    omissions: list[Omission] = field(default_factory=list)
    lfs_found: list[str] = field(default_factory=list)  # the files whose real content took a pointer's place
    lfs_lacking: list[str] = field(default_factory=list)  # where the content of the other pointers would be stored

    def write(
        self, repository: Repository, commit: str, folder: Path, selection: PathSelection, history: History | None
    ) -> None:
        """Without a `history`, no `.git` is left here or in any submodule."""
        git_folder.create(folder / ".git", commit=commit)
        (folder / _ALTERNATES).write_bytes(os.fsencode(repository.shared_dir / "objects") + b"\n")
        self._git(folder, "read-tree", commit)
        entries = {}
        for record in records(self._git(folder, "ls-files", "-z", "--stage")):
            details, _, name = record.partition("\t")
            entries[name] = details.split()[:2]
        names = [name for name in entries if selection.covers(name)]
        self._weigh(folder, {name: entries[name][1] for name in names})
        if history:
            self._copy_history(history, folder)
        self._write_files(folder, names)
        self._supply_lfs(repository, [folder / name for name in names])
        links = {name: target for name, (mode, target) in entries.items() if mode == _GITLINK}
        links = {name: target for name, target in links.items() if selection.inside(name).names}
        if links and ".gitmodules" in entries:
            self._write_submodules(repository, links, folder, selection, with_history=history is not None)
        for path in (folder / name for name in links):
            if not (path.is_dir() and any(path.iterdir())):
                self.omissions.append(Omission(self._name_of(path), Reason.SUBMODULE))
        if history:
            stamps = {name: git_folder.Stamp(MTIME, (folder / name).lstat().st_size) for name in entries}
            git_folder.stamp_index(folder / ".git", len(commit) // 2, stamps)
        else:
            remove_tree(folder / ".git")

    def _supply_lfs(self, repository: Repository, paths: list[Path]) -> None:
        for path in paths:
            if checksum := pointed_at(path):
                if supply(path, [stored := stored_at(repository.shared_dir, checksum)], path):
                    self.lfs_found.append(self._name_of(path))
                else:
                    self.lfs_lacking.append(str(stored))
                    self.omissions.append(Omission(self._name_of(path), Reason.LFS))

    def _name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _weigh(self, folder: Path, objects: dict[str, str]) -> None:
        asked = "".join(f"{each}\n" for each in objects.values())
        sizes = self._git(folder, "cat-file", "--batch-check=%(objectsize)", "--buffer", stdin=asked).splitlines()
        found = zip(objects, sizes, strict=True)
        self.sizes.update({f"{folder}/{name}": int(size) for name, size in found if size.isdigit()})
        require_within_limit((name.removeprefix(f"{self.root}/"), size) for name, size in self.sizes.items())

    def _copy_history(self, history: History, folder: Path) -> None:
        git_dir = folder / ".git"
        if history.boundary:
            (git_dir / "shallow").write_text("".join(f"{commit}\n" for commit in history.boundary))
        tips = "".join(f"{tip}\n" for tip in (history.commit, *history.tags.values()))
        # Existing deltas are kept. A search for new ones would take far longer than all the rest.
        options = ["--revs", "--quiet", "--window=0", "--compression=1", "--delta-base-offset"]
        options += ["--missing=allow-any"] if history.partial else []
        self._git(folder, "pack-objects", *options, ".git/objects/pack/pack", stdin=tips)
        (folder / _ALTERNATES).unlink()
        refs = "".join(f"{target} {name}\n" for name, target in history.tags.items())
        (git_dir / "packed-refs").write_bytes(os.fsencode(refs))
        if history.origin:
            remote = {"url": history.origin, "fetch": "+refs/heads/*:refs/remotes/origin/*"}
            git_folder.configure(git_dir, "remote", remote, name="origin")
        self.histories.append(history)

    def _write_files(self, folder: Path, names: list[str]) -> None:
        self._git(folder, "checkout-index", "-z", "--stdin", stdin="".join(f"{name}\0" for name in names))
        for name in names:
            if not os.path.lexists(folder / name):  # git before 2.30 exits with 0 all the same
                raise GitFailure(f"git could not check out '{name}'. Check the repository with git fsck.")

    def _write_submodules(
        self, parent: Repository, links: dict[str, str], folder: Path, selection: PathSelection, *, with_history: bool
    ) -> None:
        declared = parse_submodules(self._git(folder, "config", "--no-includes", "-z", "--list", "--blob=:.gitmodules"))
        for path, commit in links.items():
            if not (submodule := declared.get(path)):
                continue
            if (folder / path).resolve() != folder / path:
                raise GitFailure(f"Submodule '{path}' lies behind a symbolic link. Check the repository with git fsck.")
            self.activity.progress(f"checking out submodule {path}")
            repository = locate(submodule, commit, parent, self.mirror_of, self.activity)
            history = repository.history(commit, self.activity) if with_history else None
            self.write(repository, commit, folder / path, selection.inside(path), history)
            settings = {"active": "true", "url": repository.origin or f"./{path}"}
            git_folder.configure(folder / ".git", "submodule", settings, name=submodule.name)

    def _git(self, folder: Path, *arguments: str, stdin: str = "") -> bytes:
        command = ["--git-dir=.git", "-c", "index.version=2", "-c", "pack.writeReverseIndex=false", *arguments]
        return run_git(command, folder, neutral_environment(), self.activity, stdin=os.fsencode(stdin)).checked()


# MERGED The snapshot of one commit: found in the cache, or checked out and put there.
# Raise this when the same commit would give a different archive.
_FORMAT = 2


def snapshot_commit(
    repository: Repository,
    commit: str,
    selection: PathSelection | None,
    mirror_of: Callable[[str], Repository],
    activity: Activity,
) -> Snapshot:
    """A whole checkout with its history, or the selected files alone."""
    history = None if selection else repository.history(commit, activity)
    names = selection and sorted(selection.names)
    # Two clones of one commit may hold different LFS files.
    store = str(repository.shared_dir) if (repository.shared_dir / "lfs").exists() else None
    key = digest(_FORMAT, commit, repository.origin, history and asdict(history), names, store)
    with locked(f"git checkout {key}", activity, f"another checkout of {commit[:12]}"):
        if snapshot := _recall(key, commit):
            return snapshot
        activity.progress(f"checking out {commit[:12]}")
        with scratch_folder() as folder:
            checkout = Checkout(folder, mirror_of, activity)
            checkout.write(repository, commit, folder, selection or EVERYTHING, history)
            members = (selection or EVERYTHING).members_of(folder)
            if selection and not members:
                listed = ", ".join(sorted(selection.names))
                raise InfrastructureError(
                    f"Commit {commit[:12]} has none of {listed}. Correct `paths`.", Category.DEPENDENCY
                )
            # git reads each file that is as old as the index, and would take real LFS content for an edit.
            dates = {name: LATEST for name in members if checkout.lfs_found and f"/{name}".endswith("/.git/index")}
            omissions = (*checkout.omissions, *([Omission(".git", Reason.GIT)] if selection else []))
            snapshot = replace(pack(members, activity, dates), commit=commit, omissions=omissions)
        if history:
            # Git may pack the same objects in other bytes, which must not cost the user their results.
            meaning = digest(_FORMAT, [asdict(each) for each in checkout.histories], checkout.lfs_found)
            snapshot = replace(snapshot, digest=meaning)
        omitted = [[each.name, each.reason.value] for each in omissions]
        fields = [snapshot.archive.stem, snapshot.digest, snapshot.reads_commit, omitted, checkout.lfs_lacking]
        write_sealed(_record(key), fields)
        return snapshot


def _record(key: str) -> Path:
    return cache_folder("sources", "commits") / f"{key}.json"


def _recall(key: str, commit: str) -> Snapshot | None:
    if not (fields := read_sealed(_record(key))):
        return None
    checksum, meaning, reads_commit, omitted, lfs_lacking = fields
    if any(map(os.path.exists, lfs_lacking)) or not is_intact(archive := archive_path(checksum)):
        return None
    omissions = tuple(Omission(name, Reason(reason)) for name, reason in omitted)
    return Snapshot(archive, meaning, commit, reads_commit, omissions=omissions)
