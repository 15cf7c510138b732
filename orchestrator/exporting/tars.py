"""A snapshot's tar as an export carries it: with no history, and without the files that are left out."""

import posixpath
import shutil
import tarfile
from collections.abc import Collection
from pathlib import Path

from orchestrator.exporting.history import write_one_commit
from orchestrator.sources.archive import MTIME
from orchestrator.sources.selection import parents
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder


def files_in(archive: Path) -> list[str]:
    """The names of its files and links, outside any `.git`."""
    with tarfile.open(archive) as tar:
        return [member.name for member in tar if not member.isdir() and not _git_folder_of(member.name)]


def copy_archive(archive: Path, target: Path, left_out: Collection[str], activity: Activity) -> str:
    """Gives the tag that was moved onto the top checkout's commit, if one was."""
    kept_folders = {parent for name in files_in(archive) if name not in left_out for parent in parents(name)}
    emptied = {parent for name in left_out for parent in parents(name)} - kept_folders
    with scratch_folder() as scratch, tarfile.open(archive) as old, _new_tar(target) as new:
        git_folders = set()
        for member in old:
            activity.cancellation.check()
            if member.name in left_out or not emptied.isdisjoint([member.name, *parents(member.name)]):
                continue
            content = old.extractfile(member) if member.isfile() else None
            if not (git_folder := _git_folder_of(member.name)):
                new.addfile(member, content)
            elif member.isdir() and (git_folder == ".git" or posixpath.dirname(git_folder) in kept_folders):
                git_folders.add(git_folder)
                (scratch / "old" / member.name).mkdir(parents=True, exist_ok=True)
            elif content and git_folder in git_folders:
                with (scratch / "old" / member.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
        moved = {}
        for name in sorted(git_folders):
            moved[name] = write_one_commit(scratch / "old" / name, scratch / "new" / name, activity)
            new.add(scratch / "new" / name, name, filter=_portable)
    return moved.get(".git", "")


def _new_tar(path: Path) -> tarfile.TarFile:
    path.parent.mkdir(parents=True, exist_ok=True)
    return tarfile.open(path, "w", format=tarfile.GNU_FORMAT)


def _git_folder_of(name: str) -> str:
    """The `.git` that a name is, or lies in."""
    before, found, _ = f"/{name}/".partition("/.git/")
    return f"{before}/.git"[1:] if found else ""


def _portable(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime, member.mode = MTIME, 0o755 if member.isdir() else 0o644
    return member
