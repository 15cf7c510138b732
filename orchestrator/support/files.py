"""Files that are whole or absent, whenever the process dies."""

import errno
import json
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from orchestrator.support.hashing import digest
from orchestrator.support.processes import is_dead, this_process
from orchestrator.support.text import legible

# In each results folder, which is never copied as part of a source.
RESULTS_MARKER = ".cudamatrix-results"
DRAFT = r"\.(?:([\w-]+)_)?[0-9a-f]{32}\.tmp"


def draft_in(folder: Path) -> Path:
    """A new name for a temporary file, which tells the process that owns it."""
    return folder / f".{this_process()}_{uuid.uuid4().hex}.tmp"


def remove_abandoned_drafts(paths: Iterable[Path]) -> None:
    for path in paths:
        if (match := re.fullmatch(DRAFT, path.name)) and is_dead(match[1] or ""):
            path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write to. It becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_in(path.parent)
    try:
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, as_json(value))


def as_json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_durably(path: Path, content: bytes, top: Path) -> None:
    """Write a file so that it outlasts a power cut, as do the folders that lead to it from `top`."""
    with replacing(path) as draft:
        draft.write_bytes(content)
        _sync(draft)
    for folder in path.parents:
        if folder.is_relative_to(top):
            with suppress(PermissionError):  # a folder may be open to writing alone
                _sync(folder)


def read_or_empty(path: Path) -> bytes:
    """A file's content, or nothing where it cannot be read."""
    try:
        return path.read_bytes()
    except OSError:
        return b""


def regular_size(path: Path) -> int:
    """The size of a regular file. It is 0 for a link, a folder or a file that has gone."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return 0
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


def read_cached_json(path: Path) -> Any:
    """A cache entry, or None where it is absent or damaged and has to be made again."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def write_sealed(path: Path, fields: object) -> None:
    """Write a cache entry with a checksum, where no check of its shape could tell it from a wrong one."""
    write_json(path, {"fields": fields, "seal": digest(path.stem, fields)})


def read_sealed(path: Path) -> Any:
    """What `write_sealed` put under this very name, or None."""
    entry = read_cached_json(path)
    is_whole = isinstance(entry, dict) and entry.get("seal") == digest(path.stem, entry.get("fields"))
    return entry["fields"] if is_whole else None


def remove_tree(folder: Path) -> None:
    """Remove a folder of ours, even where a build has made parts of it read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def portable(file: Path) -> str:
    """A path that says nothing about this machine: from the current folder, or else the name alone."""
    relative = os.path.relpath(file)
    name = legible(file.name if relative.startswith("..") else relative)
    return f"./{name}" if name.startswith("-") else name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some file systems cannot
            raise
    finally:
        os.close(descriptor)
