"""Writes a commit and its submodules into a folder, the same whatever the user's git settings are."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.sources import git_folder, lfs
from orchestrator.sources.archive import MTIME
from orchestrator.sources.git import GitFailure, neutral_environment, records, run_git
from orchestrator.sources.repository import History, Repository
from orchestrator.sources.selection import Selection
from orchestrator.sources.snapshot import Omission, Reason
from orchestrator.sources.submodules import locate, parse_submodules
from orchestrator.sources.weighing import require_within_limit
from orchestrator.support.activity import Activity
from orchestrator.support.files import remove_tree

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
        self, repository: Repository, commit: str, folder: Path, selection: Selection, history: History | None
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
            if checksum := lfs.pointed_at(path):
                if lfs.supply(path, [stored := lfs.stored_at(repository.shared_dir, checksum)], path):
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
        self, parent: Repository, links: dict[str, str], folder: Path, selection: Selection, *, with_history: bool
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
