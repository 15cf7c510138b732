"""Applies patches to snapshots, and makes a patch from changed files. Git does both."""

import os
import re
import tarfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.matrix.model import Patch
from orchestrator.sources.archive import read_members, repack
from orchestrator.sources.git.command import Git, GitOutput, neutral_environment, records
from orchestrator.sources.snapshot import EVERYTHING, PathSelection, Snapshot, parents
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder
from orchestrator.support.files import write_bytes

# The old and the new name of a file, as git and diff give them.
_NAMES = re.compile(
    rb'^diff --git "?(\S+).*? "?([^\s/]+/|\S+$)|^--- "?(?!/dev/null)([^\t\n]+).*\n\+\+\+ "?([^\t\n]+)', re.M
)

_State = dict[str, tuple[int, bytes]]  # by name, the mode and the content of a file or a link


class Patcher:
    """Gives each patch to the snapshots that it applies to. A patch applies whole or not at all.

    What a patch changes outside the source's `paths` is left out, as the cell has no such files.
    """

    def __init__(self, patches: Sequence[Patch], selection: PathSelection) -> None:
        """Raises `InputError` for a patch that git cannot read."""
        self._names = {patch: _names_in(patch) for patch in patches}
        self._wanted = {name for names in self._names.values() for name in names if selection.covers(name)}

    def apply(self, snapshots: Sequence[Snapshot], activity: Activity) -> list[Snapshot]:
        """The snapshots of one work folder, patched. The first says which patches applied, and why others did not."""
        applied, refusals = [], []
        with scratch_folder() as scratch:
            folder = scratch / "work"
            owners = _unpack(snapshots, self._wanted, folder)
            before = _state(folder, self._wanted)
            for patch, names in self._names.items():
                left_out = ["--exclude=" + re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in names - self._wanted]
                reason = (
                    _try(patch, folder, activity, *left_out)
                    if names & self._wanted
                    else "`paths` has none of its files"
                )
                if not reason:
                    applied.append(patch)
                elif not names & self._wanted or _try(patch, folder, activity, *left_out, "--reverse", "--check"):
                    refusals.append(
                        f"the patch {patch.name} does not apply, so the cell is built without it ({reason})."
                    )
            after = _state(folder, self._wanted)
            changed = {name for name in self._wanted if before.get(name) != after.get(name)}
            patched = []
            for position, snapshot in enumerate(snapshots):
                # A new file goes to the first snapshot, and a file that is deleted or replaced leaves all the others.
                gone = {name for name in changed if position in owners.get(name, ())}
                own = {name: folder / name for name in changed & after.keys() if owners.get(name, [0])[-1] == position}
                patched.append(repack(snapshot, gone, own, activity) if gone or own else snapshot)
        return [replace(patched[0], patches=tuple(applied), refused_patches=tuple(refusals)), *patched[1:]]


def make_patch(before: Mapping[str, bytes], after: Mapping[str, bytes], activity: Activity) -> bytes:
    """The patch, as `git diff` prints it, that gives the files in `after` their content."""
    with scratch_folder() as scratch:
        git = Git(scratch, activity, neutral_environment(), ("-c", "core.quotePath=false"))
        git.read("init", "--quiet")
        trees = []
        for files in (before, after):
            for name in after.keys() & files.keys():
                write_bytes(scratch / name, files[name])
            git.read("add", "--all", "--force")
            trees.append(git.read("write-tree"))
        patch = git.run("diff", "--text", *trees).checked()
    return re.sub(rb"(?m)^index \w+\.\.\w+.*\n", b"", patch)  # its mode would be ours, and not that of the user's file


def _names_in(patch: Patch) -> set[str]:
    """The files that a patch reads or writes. Git lists only the new name of each, so it is also read in reverse."""
    with scratch_folder() as scratch:
        (folder := scratch / "work").mkdir()
        replies = [_git_apply(patch, folder, Activity(), "--numstat", "-z", *more) for more in ((), ("--reverse",))]
    if not replies[0].exit.ok:
        raise InputError(
            f"{patch.where}: git cannot read {patch.name!r} ({_reason(replies[0].stderr)}). "
            "Write it again with `git diff`, and do not edit it by hand."
        )
    names = {record.split("\t", 2)[2] for reply in replies for record in records(reply.output)}
    if outside := sorted(name for name in names if {"", ".", "..", ".git"} & set(name.split("/"))):
        raise InputError(
            f"{patch.where}: {patch.name!r} changes {outside[0]!r}, which is no path within the source. "
            "Write it with `git diff`, at the top of the source."
        )
    return names


def _try(patch: Patch, folder: Path, activity: Activity, *options: str) -> str:
    """Applies a patch, and returns why that failed, or else nothing."""
    reply = _git_apply(patch, folder, activity, "--ignore-whitespace", "--whitespace=nowarn", *options)
    if reply.out_of_space or reply.exit.code not in (0, 1, 128):
        reply.checked()
    return "" if reply.exit.ok else _reason(reply.stderr)


def _git_apply(patch: Patch, folder: Path, activity: Activity, *options: str) -> GitOutput:
    write_bytes(file := folder.parent / "patch", patch.content)
    # Within a repository, which may hold the cache, git would silently pass over the files.
    git = Git(folder, activity, neutral_environment() | {"GIT_DIR": os.devnull})
    return git.run("apply", f"-p{_prefix_length(patch)}", *options, str(file))


def _prefix_length(patch: Patch) -> int:
    """How many folders at the start of its names are no part of the path: one for `a/x` and `b/x`, or for `./x`."""
    if not (found := _NAMES.search(patch.content)):
        return 1
    (old, slash, _), (new, _, _) = (name.partition(b"/") for name in found.groups() if name)
    return int(bool(slash) and (old != new or old == b"."))


def _reason(stderr: str) -> str:
    errors = [line.removeprefix("error: ") for line in stderr.splitlines() if line.startswith("error: ")]
    return errors[0] if errors else stderr


def _unpack(snapshots: Sequence[Snapshot], names: Collection[str], folder: Path) -> dict[str, list[int]]:
    """Writes these files as the work folder would have them. Returns the positions of the snapshots that hold each."""
    wanted = {*names, *(parent for name in names for parent in parents(name))}
    owners: dict[str, list[int]] = {}
    found: dict[str, tuple[tarfile.TarInfo, bytes]] = {}
    for position, snapshot in enumerate(snapshots):
        for member, content in read_members(snapshot.archive):
            if member.name in wanted:
                owners.setdefault(member.name, []).append(position)
                found[member.name] = member, content.read() if content else b""
    folder.mkdir()
    for name, (member, data) in sorted(found.items()):
        if not all(found[parent][0].isdir() for parent in parents(name)):
            continue
        if member.isdir():
            (folder / name).mkdir()
        elif member.issym():  # git refuses to write through it
            (folder / name).symlink_to(member.linkname)
        else:
            (folder / name).write_bytes(data)
            (folder / name).chmod(member.mode)
    return owners


def _state(folder: Path, names: Collection[str]) -> _State:
    paths = {name: path for name, path in EVERYTHING.members_of(folder).items() if name in names}
    links = {name: (0, os.fsencode(path.readlink())) for name, path in paths.items() if path.is_symlink()}
    files = {name: path for name, path in paths.items() if name not in links and path.is_file()}
    return links | {name: (1 + (path.stat().st_mode & 0o100), path.read_bytes()) for name, path in files.items()}
