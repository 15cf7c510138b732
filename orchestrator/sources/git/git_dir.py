"""Writes a git folder directly, so that no template, setting or detail of this machine gets in."""

import hashlib
import os
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from orchestrator.sources.git.command import GITLINK, Git, neutral_environment
from orchestrator.support.activity import Activity

_SHA256_DIGITS = 64
_INDEX_HEADER = struct.Struct(">4sII")
# ctime and its nanoseconds, mtime and its nanoseconds, device, inode, mode, uid, gid, size
_INDEX_STAT = struct.Struct(">10I")


class Stamp(NamedTuple):
    """What tells git that a file has not changed."""

    date: int
    size: int


class NewRepository:
    """The `.git` of a snapshot while it is written. It borrows the objects of another repository until `detach`."""

    def __init__(self, folder: Path, borrowed_from: Path, commit: str, activity: Activity) -> None:
        options = ("--git-dir=.git", "-c", "index.version=2", "-c", "pack.writeReverseIndex=false")
        self.git = Git(folder, activity, neutral_environment(), options)
        self.git_dir = folder / ".git"
        self._alternates = self.git_dir / "objects/info/alternates"
        create(self.git_dir, commit=commit)
        self._alternates.write_bytes(os.fsencode(borrowed_from / "objects") + b"\n")

    def pack(self, *options: str, lines: Iterable[str]) -> None:
        """Copy borrowed objects. Deltas are kept, as a search for new ones would take far longer than all the rest."""
        quickly = ("--quiet", "--window=0", "--compression=1", "--delta-base-offset")
        self.git.read("pack-objects", *quickly, *options, ".git/objects/pack/pack", lines=lines)

    def detach(self, refs: Mapping[str, str], origin: str | None) -> None:
        """Stop borrowing objects, and write the refs and the remote."""
        self._alternates.unlink()
        listed = "".join(f"{target} {name}\n" for name, target in refs.items())
        (self.git_dir / "packed-refs").write_bytes(os.fsencode(listed))
        if origin:
            remote = {"url": origin, "fetch": "+refs/heads/*:refs/remotes/origin/*"}
            configure(self.git_dir, "remote", remote, name="origin")


def create(folder: Path, *, commit: str = "", bare: bool = False) -> None:
    """Write an empty repository, detached at `commit` if one is given."""
    for name in ("hooks", "info", "objects/info", "objects/pack", "refs/heads", "refs/tags"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    sha256 = len(commit) == _SHA256_DIGITS
    core = {"repositoryformatversion": str(int(sha256)), "bare": str(bare).lower(), "filemode": "true"}
    configure(folder, "core", core)
    if sha256:
        configure(folder, "extensions", {"objectformat": "sha256"})
    (folder / "HEAD").write_text(f"{commit or 'ref: refs/heads/unborn'}\n")


def configure(folder: Path, section: str, values: Mapping[str, str], *, name: str = "") -> None:
    lines = [f"[{section} {_quoted(name)}]" if name else f"[{section}]"]
    lines += [f"\t{key} = {_quoted(value)}" for key, value in values.items()]
    with (folder / "config").open("ab") as file:
        file.write(os.fsencode("\n".join(lines) + "\n"))


def stamp_index(folder: Path, hash_size: int, stamps: Mapping[str, Stamp]) -> None:
    """Give the index the times that the archive will have, and have git compare only those and the sizes.

    Otherwise `git apply --index` and `git diff-index` would take every unpacked file for a modified one.
    git reads a file that has no stamp to see whether it has changed.
    """
    index = bytearray((folder / "index").read_bytes()[:-hash_size])
    _, _, count = _INDEX_HEADER.unpack_from(index)
    start = _INDEX_HEADER.size
    for _ in range(count):
        name_start = start + _INDEX_STAT.size + hash_size + 2
        name_end = index.index(0, name_start)
        mode = _INDEX_STAT.unpack_from(index, start)[6]
        date, size = stamps.get(os.fsdecode(bytes(index[name_start:name_end])), Stamp(0, 0))
        if mode == int(GITLINK, 8):
            size = 0
        _INDEX_STAT.pack_into(index, start, date, 0, date, 0, 0, 0, mode, 0, 0, size % 2**32)
        start += ((name_end - start) // 8 + 1) * 8
    checksum = hashlib.new("sha256" if 2 * hash_size == _SHA256_DIGITS else "sha1", index, usedforsecurity=False)
    (folder / "index").write_bytes(index + checksum.digest())
    configure(folder, "core", {"checkStat": "minimal", "trustctime": "false"})


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
