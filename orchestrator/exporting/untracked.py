"""Which of a user's files an export leaves out, as it is made to be handed to others."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from orchestrator.sources.git import git_is_installed, reading_environment, records, run_git
from orchestrator.sources.ignoring import list_folder
from orchestrator.sources.selection import ROOT, Selection, parents
from orchestrator.support.activity import Activity

# Where git cannot tell: files and folders that usually hold credentials, or the history of another tool.
_USUALLY_PRIVATE = re.compile(
    r"\.env(rc|\.(?!example|sample|template).+)?|.+\.(env|key|pem|p12|pfx|jks|kdbx|tfvars|tfstate)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|[._]netrc|\.(pypirc|npmrc|condarc|pgpass|git-credentials|ssh|aws|azure|gnupg|kube|docker|hg|svn|bzr|jj)"
    r"|\.\w+_history|\.?(credentials|secrets?|token)(\.(json|toml|ya?ml|txt|ini))?",
    re.IGNORECASE,
)


def untracked(base: Path, named: Sequence[str], members: Collection[str], activity: Activity) -> set[str]:
    """Those of `members`, which are paths from `base`, that lie in a `named` folder and that git does not track.

    A file that is itself named was asked for. In a folder of which git tracks nothing, a file is judged by its name,
    and by whether a `.gitignore` there names it.
    """
    selection = Selection.of(named or [ROOT])
    tracked = {name: _tracked(base / name, activity) for name in selection.names}
    unignored = {name: _unignored(base / name, activity) for name, known in tracked.items() if not known}
    found = set()
    for member in set(members) - selection.names:
        folder = next((parent for parent in parents(member) if parent in tracked), ROOT)
        inside = PurePosixPath(member).relative_to(folder)
        if known := tracked.get(folder):
            is_left_out = str(inside) not in known
        else:
            kept = unignored.get(folder)
            is_ignored = kept is not None and kept.isdisjoint((str(inside), *parents(str(inside))))
            is_left_out = is_ignored or any(map(_USUALLY_PRIVATE.fullmatch, inside.parts))
        if is_left_out:
            found.add(member)
    return found | _untracked_in_inner_repositories(base, selection, set(members) - found, activity)


def with_emptied_folders(left_out: set[str], members: Collection[str]) -> set[str]:
    """And the folders that keep none of their `members`."""
    kept = {parent for name in members if name not in left_out for parent in parents(name)}
    return left_out | {parent for name in left_out for parent in parents(name) if parent not in kept}


def _untracked_in_inner_repositories(
    base: Path, selection: Selection, members: set[str], activity: Activity
) -> set[str]:
    """A plain folder may hold several checkouts side by side."""
    folders = {parent for member in members for parent in parents(member)}
    found = set()
    for folder in folders - selection.names:
        if selection.covers(folder) and (base / folder / ".git").exists():
            known = {f"{folder}/{name}" for name in _tracked(base / folder, activity)}
            inside = {member for member in members if member.startswith(f"{folder}/")}
            found |= inside - known if known else set()
    return found - selection.names


def _unignored(folder: Path, activity: Activity) -> frozenset[str] | None:
    """Files, and the folders of inner repositories. None where git cannot tell."""
    return list_folder(folder, activity).kept if folder.is_dir() and git_is_installed() else None


def _tracked(folder: Path, activity: Activity) -> set[str]:
    """With the files of submodules. A repository that git cannot read is an error, and never a plain folder."""
    if not folder.is_dir() or not (git_is_installed() or (folder / ".git").exists()):
        return set()
    reply = run_git(["ls-files", "-z", "--cached"], folder, reading_environment(), activity)
    if "not a git repository" in reply.complaint:
        return set()
    names = set(records(reply.checked())) - {"./"}
    submodules = [name for name in names if (folder / name / ".git").exists() and not (folder / name).is_symlink()]
    return names | {f"{name}/{inner}" for name in submodules for inner in _tracked(folder / name, activity)}
