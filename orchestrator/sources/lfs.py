"""Git LFS: a pointer file stands for content that may be in the repository's own store."""

import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from orchestrator.support.hashing import file_digest

_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:([0-9a-f]{64})\s+size \d+\s*")
_POINTER_SIZES = range(120, 200)


def pointed_at(path: Path) -> str | None:
    """The hash of the real content, if this is a pointer."""
    with suppress(FileNotFoundError):
        status = path.lstat()
        is_likely = stat.S_ISREG(status.st_mode) and status.st_size in _POINTER_SIZES
        if is_likely and (pointer := _POINTER.fullmatch(path.read_bytes())):
            return pointer[1].decode()
    return None


def stored_at(git_dir: Path, checksum: str) -> Path:
    return git_dir / "lfs/objects" / checksum[:2] / checksum[2:4] / checksum


def supply(pointer: Path, stored: Iterable[Path], target: Path) -> bool:
    """Write the real file to `target`, with the pointer's mode, if one of these has it whole."""
    for path in stored:
        if path.is_file() and file_digest(path) == path.name:
            mode = stat.S_IMODE(pointer.stat().st_mode)
            shutil.copyfile(path, target)
            target.chmod(mode)
            return True
    return False
