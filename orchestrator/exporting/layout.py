"""The commands that turn freshly installed conda packages into one of our archives.

They are found by comparing the two. So an export follows whatever a run removes, moves, links or writes.
"""

import hashlib
import os
import shlex
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from orchestrator.sources.snapshot import parents
from orchestrator.support.activity import Activity
from orchestrator.support.files import write_bytes

OVERWRITTEN = "__clobbers__"  # our installer keeps here, by package, each file that another package's took the place of
_MODES = {"folder": 0o755, "program": 0o755, "file": 0o644}  # what conda.sh gives all that is installed


@dataclass(frozen=True)
class _Entry:
    """What is at one path."""

    kind: Literal["folder", "link", "program", "file"]
    content: str = ""  # a file's hash, or a link's target


def layout_commands(installed: Path, archive: Path, own_files: Path, activity: Activity) -> Iterator[str]:
    """The commands to run in a copy of the root folder `installed`, to make it equal to the archive.

    They read the original at `$installed`. Files that no package has are written to `own_files`, and read at `$files`.
    """
    before = dict(_entries_in_folder(installed, activity))
    packaged = {name: entry for name, entry in before.items() if not _is_installers_own(name)}
    origins = {entry.content: name for name, entry in packaged.items() if entry.kind in ("program", "file")}
    with tarfile.open(archive) as tar:
        members = {member.name: member for member in tar if not _is_installers_own(member.name)}
        after = {parent: _Entry("folder") for name in members for parent in parents(name)}
        after |= {name: _entry_of(member, tar, activity) for name, member in members.items()}

        gone = {name for name, entry in before.items() if after.get(name) != entry}
        for name in sorted(name for name in gone if gone.isdisjoint(parents(name))):
            yield f"rm -rf -- {shlex.quote(name)}"
        for name, entry in sorted(after.items()):
            path = shlex.quote(name)
            if before.get(name) == entry:
                pass
            elif entry.kind == "folder":
                yield f"mkdir -- {path}"
            elif entry.kind == "link":
                yield f"ln -s -- {shlex.quote(entry.content)} {path}"
            elif entry.content in origins:
                yield f"install -p -m {_MODES[entry.kind]:o} -- $installed/{shlex.quote(origins[entry.content])} {path}"
            else:
                write_bytes(own_files / name, _open(members[name], tar).read())
                yield f"install -m {_MODES[entry.kind]:o} -- $files/{path} {path}"
            if entry.kind != "link" and name in members and members[name].mode != _MODES[entry.kind]:
                yield f"chmod {members[name].mode:o} -- {path}"


def _is_installers_own(name: str) -> bool:
    """Whether it is among our installer's records, which micromamba does not make alike."""
    return not {OVERWRITTEN, "conda-meta", "CACHEDIR.TAG"}.isdisjoint(name.split("/"))


def _entries_in_folder(root: Path, activity: Activity) -> Iterator[tuple[str, _Entry]]:
    for parent, folders, files in os.walk(root):
        for path in sorted(Path(parent, name) for name in (*folders, *files)):
            name = path.relative_to(root).as_posix()
            if path.is_symlink():
                yield name, _Entry("link", os.readlink(path))
            elif path.is_dir():
                yield name, _Entry("folder")
            else:
                with path.open("rb") as file:
                    yield name, _file_entry(file, path.stat().st_mode, activity)


def _entry_of(member: tarfile.TarInfo, tar: tarfile.TarFile, activity: Activity) -> _Entry:
    if member.issym():
        return _Entry("link", member.linkname)
    if member.isdir():
        return _Entry("folder")
    return _file_entry(_open(member, tar), member.mode, activity)


def _file_entry(file: IO[bytes], mode: int, activity: Activity) -> _Entry:
    checksum = hashlib.sha256()
    for chunk in activity.chunks(file):
        checksum.update(chunk)
    return _Entry("program" if mode & 0o100 else "file", checksum.hexdigest())


def _open(member: tarfile.TarInfo, tar: tarfile.TarFile) -> IO[bytes]:
    file = tar.extractfile(member)
    assert file  # our archives hold no devices or pipes
    return file
