"""Asks git which files of a folder it does not ignore. The user's global excludes have no say."""

import os
from dataclasses import dataclass
from pathlib import Path

from orchestrator.sources.git import git_dir
from orchestrator.sources.git.command import Git, records
from orchestrator.sources.snapshot import ROOT, parents
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder

_NO_GLOBAL_EXCLUDES = ("-c", f"core.excludesFile={os.devnull}")


@dataclass(frozen=True)
class Listing:
    """What git says of a folder, by names below `root`."""

    root: Path
    kept: frozenset[str]  # files, and the folders that are repositories with rules of their own
    ignored_folders: frozenset[str]
    tracked: frozenset[str]  # files, and the folders above them

    def name_of(self, path: Path) -> str:
        return str(path)[len(str(self.root)) :].lstrip("/")


def list_folder(folder: Path, activity: Activity) -> Listing:
    if _follows_a_repository(folder, activity):
        listing = _list(Git(folder, activity))
        if listing.kept:
            return listing
    with scratch_folder() as empty:
        git_dir.create(empty)
        return _list(Git(folder, activity, options=[f"--git-dir={empty}", f"--work-tree={folder}"]))


def _follows_a_repository(folder: Path, activity: Activity) -> bool:
    """Whether it lies in a repository that does not ignore the folder itself."""
    reply = Git(folder, activity).run("rev-parse", "--show-prefix")
    if "not a git repository" in reply.stderr:
        return False
    if not reply.checked().strip():
        return True
    command = [*_NO_GLOBAL_EXCLUDES, "check-ignore", "--no-index", "-z", "--stdin"]
    return not Git(folder.parent, activity).run(*command, lines=[f"./{folder.name}"], end="\0").exit.ok


def _list(git: Git) -> Listing:
    def names(*flags: str) -> list[str]:
        return records(git.read(*_NO_GLOBAL_EXCLUDES, "ls-files", "-z", "--exclude-standard", *flags))

    # Inside a submodule that is not initialised, git lists nothing but the folder itself.
    tracked = frozenset(name.rstrip("/") for name in names("--cached")) - {ROOT}
    kept = tracked.union(name.rstrip("/") for name in names("--others")) - {ROOT}
    # git also lists a folder that no rule names, if it holds only ignored files. It then lists those too.
    listed = names("--others", "--ignored", "--directory")
    ignored = {name.rstrip("/") for name in listed if name.endswith("/")}
    ignored -= {parent for name in (*kept, *listed) for parent in parents(name.rstrip("/"))}
    return Listing(git.folder, kept, frozenset(ignored - kept), tracked.union(*map(parents, tracked)))
