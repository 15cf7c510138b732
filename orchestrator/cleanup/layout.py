"""What cudamatrix keeps in the cache folder, known by its place and the form of its name.

The folder may be shared with other things, so one with an everyday name is never removed whole: only our files in it.
Locks, the salt and the choices of conda packages are not listed: they are small, and results are reused by them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from orchestrator.runtimes.local.slots import clear_if_abandoned, clear_scratch, slots_on_disk
from orchestrator.support.cache import (
    CacheEntry,
    CacheKind,
    abandoned_scratch_folders,
    cache_folder,
    cache_root,
    locked_if_free,
)
from orchestrator.support.files import draft_in, read_cached_json, remove_tree, write_json

_RECORD = r"[0-9a-f]{64}\.json"
_DRAFT = r"\.[0-9a-f]{12}-\d+-\w*_[0-9a-f]{32}\.tmp"
_CONDA_INDEX = r"[0-9a-f]{8}\.(json|info\.json|lock|shards-cache-v1)|shards-v1/[0-9a-f]{64}\.msgpack"
_PIP_DOWNLOAD = r"([0-9a-f]/){5}[0-9a-f]{56}[\w.]*"
_CCACHE_PROGRAM = r"bin/ccache|lib/lib[^/]+\.so[.\d]*"
_CCACHE_ENTRY = r"CACHEDIR\.TAG|([0-9a-f]/)*(stats|[0-9a-f]{36,38}|[0-9a-v]{29,31}[MR])"


@dataclass(frozen=True)
class _Shelf:
    """An entry has a name like `names`, and the file `holds` in it. `beside` is a file that goes with it.

    With `files`, the entry is only those files in it whose paths are like that.
    """

    kind: CacheKind
    folder: str
    names: str
    holds: str = ""
    beside: str = ""
    files: str = ""
    is_limited: bool = True
    never_changes: bool = False


_SHELVES = (
    _Shelf(CacheKind.DOWNLOADS, "conda/packages", r".+-.+-.+", "info/index.json", "{name}.lock", never_changes=True),
    _Shelf(CacheKind.DOWNLOADS, "conda", "index", files=_CONDA_INDEX),
    _Shelf(CacheKind.DOWNLOADS, "pip-downloads", "http|http-v2", files=_PIP_DOWNLOAD),
    _Shelf(CacheKind.DOWNLOADS, "ccache", "x86_64|aarch64|ppc64le", files=_CCACHE_PROGRAM, is_limited=False),
    _Shelf(CacheKind.SOURCES, "sources/archives", r"[0-9a-f]{64}\.tar", beside="{stem}.json"),
    _Shelf(CacheKind.SOURCES, "sources/completed", "[0-9a-f]{32}", "objects/info"),
    _Shelf(CacheKind.SOURCES, "sources/mirrors", "[0-9a-f]{32}", "HEAD"),
    _Shelf(CacheKind.SOURCES, "sources/releases", "[0-9a-f]{64}"),
    _Shelf(CacheKind.SOURCES, "sources/releases", _RECORD, is_limited=False),
    _Shelf(CacheKind.SOURCES, "sources/commits", _RECORD, is_limited=False),
    _Shelf(CacheKind.TOOLCHAINS, "local/originals", "[0-9a-f]{48}", never_changes=True),
    _Shelf(CacheKind.TOOLCHAINS, "local/index", _RECORD, is_limited=False),
    _Shelf(CacheKind.TOOLCHAINS, "local/reads", _RECORD, is_limited=False),
    _Shelf(CacheKind.OBJECTS, "observers", _RECORD, is_limited=False),
    _Shelf(CacheKind.OBJECTS, "objects", "cudamatrix", is_limited=False),
    _Shelf(CacheKind.OBJECTS, "objects", "[0-9a-f]", "CACHEDIR.TAG", files=_CCACHE_ENTRY, is_limited=False),
)
KINDS = {shelf.kind for shelf in _SHELVES}


def everything(*, is_alone: bool) -> Iterator[CacheEntry]:
    """All that `clean` may free. Leftovers are gone before the rest is looked at, as they hold on to it."""
    yield from _leftovers(is_alone=is_alone)
    yield from [_entry(shelf, path) for shelf in _SHELVES for path in _named(shelf)]


def limited() -> list[CacheEntry]:
    """What counts toward the limit. A toolchain has many thousands of files, so its size is remembered."""
    record = cache_folder("locks") / "sizes.json"
    known = read_cached_json(record)
    sizes, entries = {}, []
    for shelf in (shelf for shelf in _SHELVES if shelf.is_limited):
        for path in _named(shelf):
            size = known.get(path.name) if shelf.never_changes and isinstance(known, dict) else None
            entries.append(_entry(shelf, path, size if isinstance(size, int) else None))
            if shelf.never_changes:
                sizes[path.name] = entries[-1].size
    if sizes != known:
        write_json(record, sizes)
    return entries


def _leftovers(*, is_alone: bool) -> list[CacheEntry]:
    """Any draft is abandoned when no run is alive, even one from another machine."""
    found = [
        CacheEntry(CacheKind.LEFTOVERS, _size(path), partial(clear_scratch, path))
        for path in abandoned_scratch_folders()
    ]
    for place in slots_on_disk():
        with locked_if_free(f"place {place.name}") as is_abandoned:
            if is_abandoned:
                size = _size(place.root) + _size(place.prefix)
                found.append(CacheEntry(CacheKind.LEFTOVERS, size, partial(clear_if_abandoned, place)))
    for folder in {shelf.folder for shelf in _SHELVES} if is_alone else ():
        found += [
            CacheEntry(CacheKind.LEFTOVERS, _size(path), partial(_remove, path)) for path in _matching(folder, _DRAFT)
        ]
    return found


def _matching(folder: str, names: str) -> Iterator[Path]:
    with suppress(FileNotFoundError, NotADirectoryError):
        for path in sorted((cache_root() / folder).iterdir()):
            if re.fullmatch(names, path.name) and not path.is_symlink():
                yield path


def _named(shelf: _Shelf) -> Iterator[Path]:
    """A folder that lacks its file beside it is another program's, as among conda's own packages."""
    for path in _matching(shelf.folder, shelf.names):
        is_whole = (path / shelf.holds).exists() and (path.is_file() or all(map(Path.exists, _beside(shelf, path))))
        if is_whole and (not shelf.files or any(_files_in(path, shelf.files))):
            yield path


def _beside(shelf: _Shelf, path: Path) -> list[Path]:
    return [path.with_name(shelf.beside.format(name=path.name, stem=path.stem))] if shelf.beside else []


def _files_in(folder: Path, paths: str) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if re.fullmatch(paths, path.relative_to(folder).as_posix()):
                yield path


def _entry(shelf: _Shelf, path: Path, known_size: int | None = None) -> CacheEntry:
    paths = [path, *_beside(shelf, path)]
    used = max(map(_last_use, [*paths, path / "HEAD"])) if shelf.is_limited else None
    if shelf.files:
        files = sorted(_files_in(path, shelf.files))
        return CacheEntry(shelf.kind, sum(map(_size, files)), partial(_remove_files, files, path), used)
    return CacheEntry(shelf.kind, _size(path) if known_size is None else known_size, partial(_remove, *paths), used)


def _last_use(path: Path) -> float:
    """Reading a file is a use of it. Reading a folder is not, as measuring it does that."""
    try:
        status = path.stat()
    except OSError:
        return 0
    return status.st_mtime if path.is_dir() else max(status.st_mtime, status.st_atime)


def _size(path: Path) -> int:
    inside = (os.path.join(parent, name) for parent, _, files in os.walk(path) for name in files)
    sizes = {}
    for name in inside if path.is_dir() else [str(path)]:
        with suppress(OSError):  # a living run may be changing it
            status = os.lstat(name)
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _remove_files(files: list[Path], top: Path) -> bool:
    """With the folders, up to `top`, that this leaves empty."""
    are_gone = _remove(*files)
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(top)}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
    return are_gone


def _remove(*paths: Path) -> bool:
    """A folder first loses its name, so that no run can ever find half of a toolchain."""
    try:
        for path in paths:
            if path.is_dir():
                remove_tree(path.rename(draft_in(path.parent)))
            else:
                path.unlink(missing_ok=True)
    except OSError:
        return False
    return True
