"""Applies patches to snapshots, and makes a patch from changed files. Git does both."""

import os
import re
import shutil
import tarfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.errors import InputError
from orchestrator.matrix.model import Patch
from orchestrator.sources.archive import read_members, repack
from orchestrator.sources.diffs import Diff, diffs_in, prefix_length
from orchestrator.sources.git.command import Git, GitOutput, git_is_installed, neutral_environment, records
from orchestrator.sources.snapshot import EVERYTHING, PathSelection, Snapshot, parents, unavailable
from orchestrator.support.activity import Activity
from orchestrator.support.cache import scratch_folder
from orchestrator.support.files import write_bytes

_State = dict[str, tuple[int, bytes]]  # by name, the mode and the content of a file or a link


class _Trial(NamedTuple):
    """What came of a patch in a copy of the files."""

    folder: Path
    failure: str  # empty if it applied
    distance: int  # how many lines from their places its hunks were found


class Patcher:
    """Gives each patch to the snapshots that it applies to. A patch applies whole or not at all.

    What a patch changes outside the source's `paths` is left out, as the cell has no such files.
    """

    def __init__(self, patches: Sequence[Patch], selection: PathSelection) -> None:
        """Raises `InputError` for a patch that cannot be read."""
        require_git()
        self._diffs: dict[Patch, list[Diff]] = {}
        self._wanted: set[str] = set()
        for patch in patches:
            named = [(diff, names) for diff, names in _read(patch) if any(map(selection.covers, names))]
            self._diffs[patch] = [diff for diff, _ in named]
            self._wanted.update(name for _, names in named for name in names if selection.covers(name))

    def apply(self, snapshots: Sequence[Snapshot], activity: Activity) -> list[Snapshot]:
        """The snapshots of one work folder, patched. The first says which patches applied, and why others did not."""
        applied, refusals = [], []
        with scratch_folder() as scratch:
            folder = scratch / "work"
            owners = _unpack(snapshots, self._wanted, folder)
            before = after = _state(folder, self._wanted)
            for number, (patch, diffs) in enumerate(self._diffs.items()):
                done = _try(patch, diffs, folder, scratch / f"with-{number}", activity)
                if diffs and (done.failure or done.distance):
                    # A source that has the change may also have other lines that look like the old ones.
                    undone = _try(patch, diffs[::-1], folder, scratch / f"without-{number}", activity, "--reverse")
                    if not undone.failure and (done.failure or undone.distance < done.distance):
                        continue
                if reason := done.failure if diffs else "`paths` has none of its files":
                    refusals.append(
                        f"the patch {patch.name} does not apply, so the cell is built without it ({reason})."
                    )
                elif (state := _state(done.folder, self._wanted)) != after:
                    folder, after = done.folder, state
                    applied.append(patch)
            changed = {name for name in self._wanted if before.get(name) != after.get(name)}
            patched = []
            for position, snapshot in enumerate(snapshots):
                # A new file goes to the first snapshot, and a file that is deleted or replaced leaves all the others.
                gone = {name for name in changed if position in owners.get(name, ())}
                own = {name: folder / name for name in changed & after.keys() if owners.get(name, [0])[-1] == position}
                patched.append(repack(snapshot, gone, own, activity) if gone or own else snapshot)
        return [replace(patched[0], patches=tuple(applied), refused_patches=tuple(refusals)), *patched[1:]]


def require_git() -> None:
    if not git_is_installed():
        raise unavailable("Patches need the git program, which is not on PATH. Install git.")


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


def _read(patch: Patch) -> list[tuple[Diff, set[str]]]:
    """Each diff with the files that it reads or writes, in an order in which they can be applied one at a time."""
    with scratch_folder() as scratch:
        (folder := scratch / "work").mkdir()
        prefix = f"-p{prefix_length(patch)}"

        def names_in(content: bytes, *options: str) -> set[str]:
            reply = _git_apply(content, folder, Activity(), prefix, "--numstat", "-z", *options)
            if not reply.exit.ok:
                raise InputError(
                    f"{patch.where}: git cannot read {patch.name!r} ({_reason(reply.stderr)}). "
                    "Write it again with `git diff`, and do not edit it by hand."
                )
            return {record.split("\t", 2)[2] for record in records(reply.output)}

        unseen = names_in(patch.content)
        ranked, touched, turn = [], set[str](), 0
        for diff in diffs_in(patch):
            names = names_in(diff.header + diff.hunks)
            if diff.is_copy or diff.removes_a_name:  # git lists only the new name
                names |= names_in(diff.header + diff.hunks, "--reverse")
            if touched & names and not diff.is_copy:
                touched, turn = set(), turn + 1
            touched |= set() if diff.is_copy else names
            unseen -= names
            # The diffs of one commit all start from the files as they were before it.
            ranked.append(((diff.mail, turn, not diff.is_copy, not diff.removes_a_name), diff, names))
    names = {name for _, _, names in ranked for name in names}
    if outside := sorted(name for name in names if {"", ".", "..", ".git"} & set(name.split("/"))):
        raise InputError(
            f"{patch.where}: {patch.name!r} changes {outside[0]!r}, which is no path within the source. "
            "Write it with `git diff`, at the top of the source."
        )
    if unseen:
        raise InputError(f"{patch.where}: {patch.name!r} is damaged at {min(unseen)!r}. Write it with `git diff`.")
    return [(diff, names) for _, diff, names in sorted(ranked, key=lambda each: each[0])]


def _try(patch: Patch, diffs: Sequence[Diff], folder: Path, copy: Path, activity: Activity, *options: str) -> _Trial:
    """Applies the diffs to a copy of the folder. Spacing must be the same, as it has a meaning in Python and make."""
    shutil.copytree(folder, copy, symlinks=True)
    options = (f"-p{prefix_length(patch)}", "--verbose", "--whitespace=nowarn", *options)
    distance = 0
    for diff in diffs:
        forms, failures = diff.with_either_line_end(), []
        for form in dict.fromkeys([*forms, *map(Diff.unpinned, forms)]):
            reply = _git_apply(form.header + form.hunks, copy, activity, *options)
            if reply.out_of_space or reply.exit.code not in (0, 1, 128):
                reply.checked()
            if reply.exit.ok:
                distance += (form not in forms) + sum(map(int, re.findall(r"\(offset -?(\d+) ", reply.stderr)))
                break
            failures.append(_reason(reply.stderr))
        else:
            return _Trial(copy, failures[0], distance)
    return _Trial(copy, "", distance)


def _git_apply(content: bytes, folder: Path, activity: Activity, *options: str) -> GitOutput:
    write_bytes(folder.parent / "patch", content)
    # Within a repository, which may hold the cache, git would silently pass over the files.
    git = Git(folder, activity, neutral_environment() | {"GIT_DIR": os.devnull})
    return git.run("apply", *options, "../patch")


def _reason(stderr: str) -> str:
    errors = re.findall(r"(?m)^(?:error|fatal): (?!while searching)(.*)", stderr)
    return errors[0] if errors else stderr or "git gave no reason"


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
