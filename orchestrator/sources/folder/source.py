"""Snapshots of files as they are on disk now."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.archive import MTIME, dates_of, find_or_pack
from orchestrator.sources.folder import own_files
from orchestrator.sources.folder.build_products import find_products
from orchestrator.sources.folder.git_copy import WorkTree, may_ask_git, snapshot_git
from orchestrator.sources.folder.gitignore import list_folder
from orchestrator.sources.folder.walk import Walk
from orchestrator.sources.git import checkout
from orchestrator.sources.git.command import git_is_installed
from orchestrator.sources.git.git_dir import Stamp
from orchestrator.sources.git.submodules import declared_paths
from orchestrator.sources.mentions import as_word, texts_on_disk
from orchestrator.sources.snapshot import EVERYTHING, ROOT, Omission, PathSelection, Reason, Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder
from orchestrator.support.disks import translate_disk_errors

# MERGED Lists what a folder's snapshot lacks, so that a failure can be traced to it even on another machine.
_MOST_IN_A_FOLDER = 10_000
_MOST_IN_ALL = 50_000
_MOST_NEIGHBOURS = 1000
# A build by hand would not find a header or a module in these either.
_OUT_OF_REACH = re.compile(r"\.git|site-packages|__pycache__|CMakeFiles|(?:lib|temp|bdist)\.linux.*")


def omissions_of(root: Path, left_out: Mapping[str, Reason]) -> list[Omission]:
    found, room = [], _MOST_IN_ALL
    for name, reason in sorted(left_out.items()):
        if _OUT_OF_REACH.fullmatch(name.rpartition("/")[2]):
            continue
        is_opaque = reason in (Reason.OWN_FOLDER, Reason.SUBMODULE)
        inside = () if is_opaque else tuple(islice(_paths_below(root / name), min(room, _MOST_IN_A_FOLDER)))
        room -= len(inside)
        found.append(Omission(name, reason, inside))
    return found


def neighbours_of(root: Path, top: Path | None) -> list[Omission]:
    """What lies beside the folder, and beside each folder above it up to the `top` of its repository."""
    above = [folder for folder in root.parents if folder == root.parent or (top and folder.is_relative_to(top))]
    found = []
    for height, folder in enumerate(above, 1):
        with suppress(OSError), os.scandir(folder) as entries:
            found += [
                Omission("../" * height + each.name, Reason.OUTSIDE) for each in islice(entries, _MOST_NEIGHBOURS)
            ]
    return found


def _paths_below(top: Path) -> Iterator[str]:
    """The nearest first."""
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        with suppress(OSError), os.scandir(top / prefix) as entries:
            for entry in entries:
                if not _OUT_OF_REACH.fullmatch(entry.name):
                    yield prefix + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{prefix}{entry.name}/")


@dataclass(frozen=True)
class Use:
    """What the matrix does with a folder."""

    matrix_file: Path | None = None
    commands: str = ""
    other_scripts: Sequence[bytes] = ()  # whatever else may run in a cell


_NO_USE = Use()


def snapshot_folder(
    folder: Path, paths: Sequence[str], results: Sequence[Path], activity: Activity, use: Use = _NO_USE
) -> list[Snapshot]:
    """The files of a source folder, or only its `paths`. Its `.git` follows, if a build may ask for that."""
    with translate_disk_errors(), scratch_folder() as scratch:
        root, selection = _existing(folder), PathSelection.of(paths) if paths else EVERYTHING
        listing = None
        if git_is_installed():
            listing = list_folder(root, activity)
        else:
            activity.note("git is not installed, so nothing was ignored: .gitignore has no effect on the copy")
        walk = Walk(root, selection, results, activity)
        walk.run(listing)
        if absent := selection.absent_from(walk.members):
            raise InfrastructureError(
                f"The source has nothing to copy at {', '.join(absent)}. "
                "Correct `paths`: each must exist, and not lie behind a symbolic link to another part of the source."
            )
        return _Folder(walk, use, scratch).snapshots()


def snapshot_files(base: Path, names: Sequence[str], results: Sequence[Path], activity: Activity) -> Snapshot:
    """The named files and folders, whether or not git ignores them."""
    with translate_disk_errors():
        walk = Walk(_existing(base), PathSelection.of(names), results, activity, is_source=False)
        walk.run(None)
        if absent := walk.selection.absent_from(walk.members):
            raise InfrastructureError(f"There is nothing to copy at {', '.join(absent)}. Correct `files`.")
        return find_or_pack(walk.members, activity)


def _existing(folder: Path) -> Path:
    if not folder.is_dir():
        raise InfrastructureError(f"{folder} is not a folder. Correct its path in the matrix file.")
    return folder.resolve()


class _Folder:
    """Turns what a walk found into snapshots. A file that the cell gets in another form is written to `scratch`."""

    def __init__(self, walk: Walk, use: Use, scratch: Path) -> None:
        self._walk, self._use, self._scratch = walk, use, scratch
        self._root, self._activity = walk.root, walk.activity
        self._members, self._left_out = dict(walk.members), dict(walk.left_out)
        self._trees = dict(self._work_trees())
        self._tracked = {prefix + name for prefix, tree in self._trees.items() for name in tree.entries}
        self._edited = {prefix + name for prefix, tree in self._trees.items() for name in tree.edited}

    def snapshots(self) -> list[Snapshot]:
        products = find_products(self._members, self._tracked | self._walk.selection.names - {ROOT})
        self._leave_out(products.stale)
        essences = self._essences()
        unchanged = self._changed_by_us_alone(essences)
        self._edited -= unchanged
        oldest = products.binaries | self._walk.ignored_sources
        dates = dates_of(self._members, self._tracked - self._edited, self._edited, oldest)
        self._mend_links()
        self._supply_lfs()
        self._note_empty_submodules()

        files = find_or_pack(self._members, self._activity, dates, essences)
        top = self._trees[""].top if "" in self._trees else None
        omissions = [*omissions_of(self._root, self._left_out), *neighbours_of(self._root, top)]
        git = self._git(dates, unchanged)
        if not git and (self._trees or os.path.lexists(self._root / ".git")):
            omissions.append(Omission(".git", Reason.GIT))
        return [replace(files, omissions=tuple(omissions)), *([git] if git else [])]

    def _work_trees(self) -> Iterator[tuple[str, WorkTree]]:
        if not git_is_installed():
            return
        if tree := WorkTree.around(self._root, self._activity):
            yield "", tree
        for name in sorted(self._walk.repositories):
            if (tree := WorkTree.around(self._root / name, self._activity)) and tree.top == tree.folder:
                yield f"{name}/", tree

    def _leave_out(self, products: Set[str]) -> None:
        """The links to them go too. Their folders stay, as a rule may count on those."""
        gone = {str(self._members[name]) for name in products}
        links = [name for name, path in self._members.items() if gone and path.is_symlink()]
        links = [name for name in links if name not in self._tracked and os.path.realpath(self._members[name]) in gone]
        for name in (*products, *links):
            path = self._members.pop(name)
            self._left_out[name] = Reason.PRODUCT
            if folder := name.rpartition("/")[0]:
                self._members[folder] = path.parent

    def _essences(self) -> dict[str, own_files.Essence]:
        """A file that a step names counts to the last byte."""
        found: dict[str, own_files.Essence] = {}
        matrix_file = self._use.matrix_file and self._use.matrix_file.resolve()
        commands = os.fsencode(self._use.commands)
        for name, path in list(self._members.items()):
            is_page = own_files.may_hold_table(name)
            if not (is_page or path == matrix_file) or not _is_plain(path) or as_word(path.name).search(commands):
                continue
            found[name] = own_files.without_table if is_page else own_files.without_comments
            if is_page and name not in self._tracked and own_files.is_only_a_table(path.read_bytes()):
                del self._members[name]
        return found

    def _changed_by_us_alone(self, essences: dict[str, own_files.Essence]) -> set[str]:
        """Tracked files that differ from git's only in a published table or a comment."""
        found = set()
        for prefix, tree in self._trees.items():
            for name in tree.edited:
                essence = essences.get(prefix + name)
                if essence and essence((tree.folder / name).read_bytes()) == essence(tree.staged(name, self._activity)):
                    found.add(prefix + name)
        return found

    def _mend_links(self) -> None:
        """A link that reaches a part of the source by way of this machine's paths must reach the cell's copy."""
        for name, path in list(self._members.items()):
            if not path.is_symlink():
                continue
            target, real = os.readlink(path), os.path.realpath(path)
            if self._walk.leads_outside(path):
                if os.path.exists(real):
                    self._left_out[name] = Reason.LINK
            elif os.path.normpath(os.path.join(os.path.dirname(name), target)).startswith(("/", "../")):
                self._stand_in(name).symlink_to(os.path.relpath(real, path.parent))

    def _supply_lfs(self) -> None:
        for name, path in list(self._members.items()):
            if checksum := checkout.pointed_at(path):
                stored = [checkout.stored_at(tree.repository.shared_dir, checksum) for tree in self._trees.values()]
                if not checkout.supply(path, stored, self._stand_in(name)):
                    self._members[name], self._left_out[name] = path, Reason.LFS

    def _stand_in(self, name: str) -> Path:
        self._members[name] = path = self._scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _note_empty_submodules(self) -> None:
        declared = [prefix + name for prefix, tree in self._trees.items() for name in tree.submodules]
        for name in (*declared, *declared_paths(self._members)):
            folder = self._root / name
            if not (folder.is_dir() and set(os.listdir(folder)) - {".git"}):
                self._left_out[name] = Reason.SUBMODULE

    def _git(self, dates: dict[str, int], unchanged: set[str]) -> Snapshot | None:
        """Without it, a result outlives a commit that changes no file."""
        if not self._trees or ROOT not in self._walk.selection.names:
            return None
        use = self._use
        matrix_file = use.matrix_file and use.matrix_file.resolve()
        scripts = texts_on_disk({name: path for name, path in self._members.items() if path != matrix_file})
        if not may_ask_git(chain([os.fsencode(use.commands)], use.other_scripts, (text for _, text in scripts))):
            return None
        stamps, hidden = {}, set(unchanged)
        for name in self._tracked - unchanged:
            path = self._members.get(name)
            if path and name not in self._edited:
                with suppress(FileNotFoundError):
                    stamps[name] = Stamp(dates.get(name, MTIME), path.lstat().st_size)
            elif not path and _is_withheld(self._root / name, name in self._edited):
                hidden.add(name)
        try:
            return snapshot_git(self._trees, stamps, hidden, self._activity)
        except InfrastructureError as fault:
            if fault.category is Category.DISK_FULL:
                raise
            self._activity.note(f"the source has no .git, which could not be copied: {fault}")
            return None


def _is_plain(path: Path) -> bool:
    return os.path.lexists(path) and stat.S_ISREG(path.lstat().st_mode)


def _is_withheld(path: Path, is_edited: bool) -> bool:
    """Whether a tracked file that the cell lacks is one that we, or a sparse checkout, left out."""
    return not path.is_dir() and (os.path.lexists(path) or not is_edited)
