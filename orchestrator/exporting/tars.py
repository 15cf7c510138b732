"""A snapshot's tar as an export carries it: with no history, and without the files that are left out."""

import shutil
import tarfile
from collections.abc import Set
from functools import partial
from pathlib import Path

from orchestrator.exporting.history import write_one_commit
from orchestrator.sources.selection import parents
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder


def files_in(archive: Path) -> list[str]:
    """The names of its files and links, outside any `.git`."""
    with tarfile.open(archive) as tar:
        return [member.name for member in tar if not member.isdir() and not _git_folder_of(member.name)]


def copy_archive(archive: Path, target: Path, left_out: Set[str], activity: Activity) -> str:
    """`left_out` are files, and folders with all that they hold. Gives the tag that was moved onto HEAD, if one was."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        scratch_folder() as scratch,
        tarfile.open(archive) as old,
        tarfile.open(target, "w", format=tarfile.GNU_FORMAT) as new,
    ):
        git_folders, latest = set(), 0.0
        for member in old:
            activity.cancellation.check()
            if not left_out.isdisjoint([member.name, *parents(member.name)]):
                continue
            content = old.extractfile(member) if member.isfile() else None
            if not (git_folder := _git_folder_of(member.name)):
                new.addfile(member, content)
            elif member.isdir():
                git_folders.add(git_folder)
                (scratch / "old" / member.name).mkdir(parents=True, exist_ok=True)
            elif content and git_folder in git_folders:
                latest = max(latest, member.mtime)
                with (scratch / "old" / member.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
        moved = {}
        for name in sorted(git_folders):
            moved[name] = write_one_commit(scratch / "old" / name, scratch / "new" / name, activity)
            new.add(scratch / "new" / name, name, filter=partial(_portable, latest))
    return moved.get(".git", "")


def _git_folder_of(name: str) -> str:
    """The `.git` that a name is, or lies in."""
    before, found, _ = f"/{name}/".partition("/.git/")
    return f"{before}/.git"[1:] if found else ""


def _portable(date: float, member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime, member.mode = date, 0o755 if member.isdir() else 0o644
    return member
