"""Snapshots of files as they are on disk now."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.sources.archive import find_or_pack
from orchestrator.sources.faults import reporting_disk_faults
from orchestrator.sources.git import git_is_installed
from orchestrator.sources.ignoring import Listing, list_folder
from orchestrator.sources.selection import EVERYTHING, Selection
from orchestrator.sources.snapshot import Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_root
from orchestrator.support.files import RESULTS_MARKER


def snapshot_folder(folder: Path, paths: Sequence[str], leave_out: Sequence[Path], activity: Activity) -> Snapshot:
    """A source folder, or only its `paths`, without what git ignores."""
    with reporting_disk_faults():
        root = _existing(folder)
        listing = None
        if git_is_installed():
            listing = list_folder(root, activity)
        else:
            activity.note("git is not installed, so nothing was ignored: .gitignore has no effect on the copy")
        selection = Selection.of(paths) if paths else EVERYTHING
        members = dict(_Walk(selection, _barred(leave_out), activity).members(root, "", listing))
        if absent := selection.absent_from(members):
            raise InfrastructureError(
                f"The source has nothing to copy at {', '.join(absent)}. "
                "Correct `paths`: each must exist, and be neither git-ignored nor behind a symbolic link."
            )
        return find_or_pack(members, activity)


def snapshot_files(base: Path, names: Sequence[str], leave_out: Sequence[Path], activity: Activity) -> Snapshot:
    """The named files and folders, whether or not git ignores them."""
    with reporting_disk_faults():
        root = _existing(base)
        selection = Selection.of(names)
        members = dict(_Walk(selection, _barred(leave_out), activity, follow_named_links=True).members(root, "", None))
        if absent := selection.absent_from(members):
            raise InfrastructureError(f"There is nothing to copy at {', '.join(absent)}. Correct `files`.")
        return find_or_pack(members, activity)


def _existing(folder: Path) -> Path:
    if not folder.is_dir():
        raise InfrastructureError(f"{folder} is not a folder. Correct its path in the matrix file.")
    return folder.resolve()


def _barred(leave_out: Sequence[Path]) -> frozenset[Path]:
    return frozenset([cache_root(), *(path.resolve() for path in leave_out)])


@dataclass(frozen=True)
class _Walk:
    selection: Selection
    barred: frozenset[Path]
    activity: Activity
    follow_named_links: bool = False

    def members(self, folder: Path, prefix: str, listing: Listing | None) -> Iterator[tuple[str, Path]]:
        """Files, links and empty folders. A folder that holds only what is left out does not appear."""
        self.activity.cancellation.check()
        try:
            children = os.listdir(folder)
        except FileNotFoundError:
            return
        if prefix and not children and self.selection.covers(prefix[:-1]):
            yield prefix[:-1], folder
        for child in children:
            if child != ".git":
                yield from self._visit(folder / child, prefix + child, listing)

    def _visit(self, path: Path, name: str, listing: Listing | None) -> Iterator[tuple[str, Path]]:
        wanted, on_the_way = self.selection.covers(name), self.selection.leads_through(name)
        if not wanted and not on_the_way:
            return
        if self.follow_named_links and (on_the_way or name in self.selection.names):
            path = Path(os.path.realpath(path))
            if not os.path.exists(path):
                return
        if path in self.barred:
            return
        listed_as = path.relative_to(listing.root).as_posix() if listing else ""
        if listing and listed_as in listing.ignored_folders:
            return
        if path.is_symlink() or not path.is_dir():
            if wanted and (not listing or listed_as in listing.kept):
                yield name, path
        elif not os.path.lexists(path / RESULTS_MARKER):
            if listing and listed_as in listing.kept:
                listing = list_folder(path, self.activity)
            yield from self.members(path, f"{name}/", listing)
