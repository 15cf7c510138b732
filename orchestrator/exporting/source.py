"""What an export takes of the source. It is made to be handed to others, so it has no history and no untracked file."""

import os
import re
import shutil
import tarfile
from collections.abc import Collection, Sequence, Set
from functools import partial
from pathlib import Path, PurePosixPath

from orchestrator.sources.archive import read_members
from orchestrator.sources.folder.walk import list_folder
from orchestrator.sources.git import git_dir
from orchestrator.sources.git.command import Git, git_is_installed, neutral_environment, records
from orchestrator.sources.snapshot import ROOT, PathSelection, parents
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder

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
    selection = PathSelection.of(named or [ROOT])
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


def untracked_in_archive(archive: Path, base: Path, named: Sequence[str], activity: Activity) -> set[str]:
    """The `untracked` files in the archive of `base`, and the folders that keep no file without them."""
    members = files_in(archive)
    files = untracked(base, named, members, activity)
    kept = {parent for name in members if name not in files for parent in parents(name)}
    return files | {parent for name in files for parent in parents(name) if parent not in kept}


def files_in(archive: Path) -> list[str]:
    """The names of a tar's files and links, outside any `.git`."""
    return [
        member.name for member, _ in read_members(archive) if not member.isdir() and not _git_folder_of(member.name)
    ]


def copy_archive(archive: Path, target: Path, left_out: Set[str], activity: Activity) -> str:
    """Copy a tar, less its history and the files and folders in `left_out`. Returns any tag moved onto HEAD."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch, tarfile.open(target, "w", format=tarfile.GNU_FORMAT) as new:
        git_folders = set()
        latest = 0.0
        for member, content in read_members(archive):
            activity.cancellation.check()
            if not left_out.isdisjoint([member.name, *parents(member.name)]):
                continue
            git_folder = _git_folder_of(member.name)
            if not git_folder:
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
            moved[name] = _write_one_commit(scratch / "old" / name, scratch / "new" / name, activity)
            new.add(scratch / "new" / name, name, filter=partial(_portable, latest))
    return moved.get(".git", "")


def _untracked_in_inner_repositories(
    base: Path, selection: PathSelection, members: set[str], activity: Activity
) -> set[str]:
    """The untracked files of the checkouts that a plain folder holds side by side."""
    folders = {parent for member in members for parent in parents(member)}
    found = set()
    for folder in folders - selection.names:
        if selection.covers(folder) and (base / folder / ".git").exists():
            known = {f"{folder}/{name}" for name in _tracked(base / folder, activity)}
            inside = {member for member in members if member.startswith(f"{folder}/")}
            found |= inside - known if known else set()
    return found - selection.names


def _unignored(folder: Path, activity: Activity) -> frozenset[str] | None:
    """The files and inner repositories that no `.gitignore` names. None where git cannot tell."""
    return list_folder(folder, activity).kept if folder.is_dir() and git_is_installed() else None


def _tracked(folder: Path, activity: Activity) -> set[str]:
    """The tracked files, with those of submodules. A repository that git cannot read is an error, not a folder."""
    if not folder.is_dir() or not (git_is_installed() or (folder / ".git").exists()):
        return set()
    reply = Git(folder, activity).run("ls-files", "-z", "--cached")
    if "not a git repository" in reply.stderr:
        return set()
    names = set(records(reply.checked())) - {"./"}
    submodules = [name for name in names if (folder / name / ".git").exists() and not (folder / name).is_symlink()]
    return names | {f"{name}/{inner}" for name in submodules for inner in _tracked(folder / name, activity)}


def _write_one_commit(old: Path, new: Path, activity: Activity) -> str:
    """Write the git folder `new` with only HEAD's commit, and spoil `old`. Returns the tag that was moved, if any."""
    source = Git(old, activity, neutral_environment(), ("--git-dir=.", "-c", "pack.writeReverseIndex=false"))
    commit = source.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    git_dir.create(new, commit=commit)
    if not source.ask("rev-parse", "--git-dir"):
        return ""
    for name in ("HEAD", "config", "index"):
        if (old / name).is_file():
            shutil.copyfile(old / name, new / name)

    refs, moved = _refs_to_keep(source, commit) if commit else ({}, "")
    (new / "packed-refs").write_bytes(os.fsencode("".join(f"{refs[name]} {name}\n" for name in sorted(refs))))
    tips = list(refs.values())
    if commit:
        tips.append(commit)
        for folder in (old, new):
            (folder / "shallow").write_text(f"{commit}\n")
    listed = source.read("rev-list", "--objects", "--indexed-objects", "--missing=allow-any", "--stdin", lines=tips)
    objects = (line.partition(" ")[0] for line in listed.split("\n") if line)
    source.read("pack-objects", "--quiet", "--window=0", str(new / "objects/pack/pack"), lines=objects)
    return moved


def _refs_to_keep(source: Git, commit: str) -> tuple[dict[str, str], str]:
    """The refs, and the tag that was moved: builds ask `git describe`, so the nearest tag moves onto the commit."""
    refs = _refs(source, f"--points-at={commit}", "refs/tags")
    # The snapshot of a part of a repository shows that part in place of the commit's tree.
    refs |= _refs(source, "refs/replace/" + source.ask("log", "-1", "--format=%T", commit))
    if branch := source.ask("symbolic-ref", "--quiet", "HEAD"):
        refs[branch] = commit
    nearest = source.ask("describe", "--tags", "--abbrev=0")
    moved = "" if f"refs/tags/{nearest}" in refs else nearest
    if nearest and not source.ask("describe", "--exact-match"):
        refs[f"refs/tags/{nearest}"] = commit
        if source.ask("describe"):  # without --tags, git looks only at annotated tags
            tag = [f"object {commit}", "type commit", f"tag {nearest}", "tagger cudamatrix <> 0 +0000", "", "Exported."]
            refs[f"refs/tags/{nearest}"] = source.read("hash-object", "-w", "-t", "tag", "--stdin", lines=tag)
    return refs, moved


def _refs(git: Git, *filters: str) -> dict[str, str]:
    listed = git.ask("for-each-ref", "--format=%(refname) %(objectname)", *filters)
    return dict(line.split(" ") for line in listed.split("\n") if line)


def _git_folder_of(name: str) -> str:
    """The `.git` that a name is, or lies in."""
    before, found, _ = f"/{name}/".partition("/.git/")
    return f"{before}/.git"[1:] if found else ""


def _portable(date: float, member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime, member.mode = date, 0o755 if member.isdir() else 0o644
    return member
