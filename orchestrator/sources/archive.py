"""Reproducible tars in the cache, each named by the SHA-256 of its own bytes."""

import hashlib
import os
import shutil
import stat
import sys
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from rich.filesize import decimal

from orchestrator.sources.snapshot import Snapshot, parents, unavailable
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder
from orchestrator.support.files import draft_in, read_cached_json, regular_size, write_json
from orchestrator.support.hashing import digest, file_digest
from orchestrator.support.sizes import source_limit

# The start of 2000. A wheel is a zip file, which cannot hold a date before 1980.
MTIME = 946_684_800
# The dates of a folder's files lie within this many seconds of MTIME. All that a build makes is younger by far.
_SPAN = 80_000
LATEST = MTIME + _SPAN + 1

Normalizer = Callable[[bytes], bytes]  # gives the part of a file's content that counts for the digest

_COMMIT_VARIABLE = b"MATRIX_COMMIT"
_END_MARK = bytes(2 * tarfile.BLOCKSIZE)
_CHUNK = 1 << 20
_IN_MEMORY = 64 << 20


def archive_path(checksum: str) -> Path:
    return cache_folder("sources", "archives") / f"{checksum}.tar"


def is_intact(archive: Path) -> bool:
    """Whether an archive still matches its name. It is read only if it was touched since the last look."""
    try:
        stamp = _stamp(archive)
        if read_cached_json(archive.with_suffix(".json")) == stamp:
            return True
        if file_digest(archive) != archive.stem:
            return False
    except OSError:
        return False
    write_json(archive.with_suffix(".json"), stamp)
    return True


def find_or_pack(
    members: Mapping[str, Path],
    activity: Activity,
    dates: Mapping[str, int] = {},
    normalizers: Mapping[str, Normalizer] = {},
) -> Snapshot:
    """Like `pack`, for files that have probably not changed: they are only read if the cache has their archive."""
    snapshot = _stream(members, lambda _: None, activity, dates, normalizers)
    return snapshot if is_intact(snapshot.archive) else pack(members, activity, dates, normalizers)


def pack(
    members: Mapping[str, Path],
    activity: Activity,
    dates: Mapping[str, int] = {},
    normalizers: Mapping[str, Normalizer] = {},
) -> Snapshot:
    """Archive each path under its name. A folder stands for itself alone, and the folders above a name are implied.

    The digest does not cover `dates`. Of a file that has an entry in `normalizers`, it covers what that returns.
    """
    draft = draft_in(cache_folder("sources", "archives"))
    try:
        with draft.open("wb") as file:
            snapshot = _stream(members, file.write, activity, dates, normalizers)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, snapshot.archive)
    finally:
        draft.unlink(missing_ok=True)
    write_json(snapshot.archive.with_suffix(".json"), _stamp(snapshot.archive))
    return snapshot


def repack(snapshot: Snapshot, gone: Set[str], added: Mapping[str, Path], activity: Activity) -> Snapshot:
    """The snapshot without some members, and with others, which are dated after all the rest, as if just edited."""
    extra = pack(added, activity, dict.fromkeys(added, LATEST))
    members = chain(
        (each for each in read_members(snapshot.archive) if each[0].name not in gone), read_members(extra.archive)
    )
    draft, seen = draft_in(cache_folder("sources", "archives")), set()
    try:
        with tarfile.open(draft, "w", format=tarfile.GNU_FORMAT) as tar:
            for member, content in members:
                activity.cancellation.check()
                if member.name not in seen:
                    seen.add(member.name)
                    tar.addfile(member, content)
        archive = archive_path(file_digest(draft))
        if not is_intact(archive):
            os.replace(draft, archive)
    finally:
        draft.unlink(missing_ok=True)
    meaning = digest(snapshot.digest, sorted(map(ascii, gone)), extra.digest)
    return replace(snapshot, archive=archive, digest=meaning, reads_commit=snapshot.reads_commit or extra.reads_commit)


def read_members(*archives: Path) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Each member of these tars in turn, with its content if it is a regular file."""
    for archive in archives:
        with tarfile.open(archive) as tar:
            for member in tar:
                yield member, tar.extractfile(member) if member.isfile() else None


def dates_of(members: Mapping[str, Path], committed: Set[str], edited: Set[str], oldest: Set[str]) -> dict[str, int]:
    """Dates for a folder's files in the order that they have on disk, so that make remakes what it would by hand.

    The `committed` files share MTIME, as a checkout writes them in no meaningful order, and the `edited` ones follow
    them. The `oldest` come before all others, so any rule that can remake them does. MTIME is not listed.
    """
    times = {}
    for name in members.keys() - oldest:
        with suppress(FileNotFoundError):
            times[name] = members[name].lstat().st_mtime_ns
    anchor = max((times[name] for name in committed & times.keys()), default=min(times.values(), default=0))
    times |= {name: max(times[name], anchor + 1) for name in edited & times.keys()}
    times = {name: time for name, time in times.items() if name not in committed}
    order = sorted({anchor, *times.values()})
    step = min(1.0, _SPAN / len(order))
    middle = order.index(anchor)
    dates = {time: MTIME + round((rank - middle) * step) for rank, time in enumerate(order)}
    found = {name: dates[time] for name, time in times.items() if time != anchor}
    return found | dict.fromkeys(oldest, MTIME - _SPAN - 1)


def require_within_limit(sizes: Iterable[tuple[str, int]]) -> None:
    """Refuse a source that is too large, before any of it is copied. Files are named from the work folder."""
    tops: Counter[str] = Counter()
    for name, size in sizes:
        tops[name.partition("/")[0]] += size
    limit = source_limit()
    if 0 < limit < tops.total():
        ((name, size),) = tops.most_common(1)
        raise unavailable(
            f"The source is {decimal(tops.total())}, over the limit of {decimal(limit)}, and {name!r} is "
            f"{decimal(size)} of that. List what the build needs in `source.paths`, or raise CUDAMATRIX_SOURCE_LIMIT."
        )


def _stamp(archive: Path) -> list[int]:
    status = archive.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _stream(
    members: Mapping[str, Path],
    write: Callable[[bytes], object],
    activity: Activity,
    dates: Mapping[str, int],
    normalizers: Mapping[str, Normalizer],
) -> Snapshot:
    """Write the tar and hash those very bytes, so that no edit can come between the archive and its digest."""
    require_within_limit((name, regular_size(path)) for name, path in members.items())
    checksum = hashlib.sha256()
    meaning = hashlib.sha256() if dates or normalizers else None
    reads_commit = False
    pages = {}

    def emit(data: bytes, counted: bytes) -> None:
        activity.cancellation.check()
        checksum.update(data)
        if meaning:
            meaning.update(counted)
        write(data)

    folders = {parent for name in members for parent in parents(name)}
    for name in sorted(folders.union(members), key=os.fsencode):
        # The header states the size first, so work from a copy that cannot grow or shrink.
        with SpooledTemporaryFile(_IN_MEMORY) as content:
            try:
                info = _read(name, None if name in folders else members[name], content)
            except FileNotFoundError:  # it has just been deleted
                continue
            if not info:
                continue
            header = _encoded(info)
            counts = name not in normalizers or not info.isfile()
            if not counts:
                normalized = normalizers[name](whole := content.read())
                pages[name] = hashlib.sha256(whole).hexdigest()
                content.seek(0)
                emit(b"", repr((name, info.mode, normalized)).encode(errors="backslashreplace"))
            info.mtime = dates.get(name, MTIME)
            emit(_encoded(info) if name in dates else header, header if counts else b"")
            tail = b""
            for piece in chain(iter(partial(content.read, _CHUNK), b""), [bytes(-info.size % tarfile.BLOCKSIZE)]):
                emit(piece, piece if counts else b"")
                reads_commit = reads_commit or (counts and _COMMIT_VARIABLE in tail + piece)
                tail = piece[-len(_COMMIT_VARIABLE) :]
    emit(_END_MARK, _END_MARK)
    archive = archive_path(checksum.hexdigest())
    return Snapshot(archive, (meaning or checksum).hexdigest(), reads_commit=reads_commit, pages=pages)


def _read(name: str, path: Path | None, copy: IO[bytes]) -> tarfile.TarInfo | None:
    """The header, or None for a special file. The content goes to `copy`. With no `path`, it is a folder."""
    info = tarfile.TarInfo(name)
    info.mode, info.mtime = 0o755, MTIME
    if not path or stat.S_ISDIR(mode := path.lstat().st_mode):
        info.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(mode):
        info.type, info.linkname = tarfile.SYMTYPE, os.readlink(path)
    elif stat.S_ISREG(mode):
        with path.open("rb") as file:
            shutil.copyfileobj(file, copy)
        info.mode = 0o755 if mode & stat.S_IXUSR else 0o644
        info.size = copy.tell()
        copy.seek(0)
    else:
        return None
    return info


def _encoded(info: tarfile.TarInfo) -> bytes:
    return info.tobuf(tarfile.GNU_FORMAT, sys.getfilesystemencoding(), "surrogateescape")
