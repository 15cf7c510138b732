"""Reads a stranger's tar. It has no table of contents, so it is measured to its end before any member is handed out."""

import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, cast

from zlib_ng import gzip_ng, zlib_ng

from orchestrator.sources.tally import Tally
from orchestrator.support.activity import Activity

DAMAGE = (tarfile.TarError, cast(type[Exception], zlib_ng.error))

_CHUNK = 1 << 18
_BLOCK = tarfile.BLOCKSIZE
_LONGEST_HEADER = 1 << 20
_EXTENDED_HEADERS = frozenset(b"KLXgx")
_FILES = frozenset(tarfile.REGTYPE + tarfile.AREGTYPE)
_WITHOUT_CONTENT = frozenset(b"123456")
_END = bytes(_BLOCK)
_HARD_LINK = ord(tarfile.LNKTYPE)

Member = tuple[tarfile.TarInfo, IO[bytes] | None]


def members(archive: Path, activity: Activity) -> Iterator[Member]:
    """Each member, with its content if it is a file."""
    with _opened(archive) as tar:
        is_measured = _skim(cast(IO[bytes], tar.fileobj), activity)
    if not is_measured:
        for _ in _counted(archive, Tally(activity)):
            pass
    yield from _counted(archive, Tally(activity))


class _Header(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It reads an extended header into memory, whatever its size."""
        if ord(self.type) in _EXTENDED_HEADERS:
            _require_short(self.size)
        return super()._proc_member(tar)  # type: ignore[misc,no-any-return]


def _require_short(header_size: int) -> None:
    if not 0 <= header_size <= _LONGEST_HEADER:
        raise ValueError(f"it has a header of over {_LONGEST_HEADER >> 20} MiB")


@contextmanager
def _opened(archive: Path) -> Iterator[tarfile.TarFile]:
    """zlib-ng inflates the long runs of an archive bomb twenty times as fast as zlib."""
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(archive.open("rb"))
        is_gzip = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        if is_gzip:
            file = stack.enter_context(gzip_ng.open(file))  # type: ignore[no-untyped-call]
        yield stack.enter_context(tarfile.open(fileobj=file, mode="r:" if is_gzip else "r", tarinfo=_Header))


def _counted(archive: Path, tally: Tally) -> Iterator[Member]:
    sizes: dict[int, int] = {}
    with _opened(archive) as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            size = sizes.get(hash(PurePosixPath(member.linkname)), 0) if member.islnk() else max(member.size, 0)
            sizes[hash(PurePosixPath(member.name))] = size
            tally.add(size, members=1)
            yield member, tar.extractfile(member) if member.isreg() else None
        _drain(cast(IO[bytes], tar.fileobj), tally)


def _drain(stream: IO[bytes], tally: Tally) -> None:
    """The checksum of a compressed stream is at its very end."""
    while rest := stream.read(_CHUNK):
        tally.add(len(rest))


def _skim(stream: IO[bytes], activity: Activity) -> bool:
    """Counts from each header's type and size alone: tarfile would take many seconds to reach the limit on files.

    False where that may be too little: for a hard link, a sparse or huge file, or a header that is not plain.
    """
    stream.seek(0)
    tally, headers, is_whole, at = Tally(activity), Tally(activity), True, 0
    while chunk := stream.read(_CHUNK):
        total, count, extended, last = 0, 0, 0, len(chunk) - _BLOCK
        while at <= last and (sizes := _size_and_step(chunk[at + 124 : at + 136])):
            kind, (size, step) = chunk[at + 156], sizes
            if kind in _FILES:
                total, count = total + size, count + 1
            elif kind in _EXTENDED_HEADERS:
                if at + step > last:
                    _require_short(size)
                    chunk += stream.read(max(at + step - len(chunk), 0))
                if chunk.find(b"size=", at + _BLOCK, at + _BLOCK + size) >= 0:
                    break
                extended += step
            elif kind in _WITHOUT_CONTENT:
                count, step, is_whole = count + 1, _BLOCK, is_whole and kind != _HARD_LINK
            else:
                break
            at += step
        tally.add(total, count)
        headers.add(extended)
        if chunk.startswith(_END, at):
            _drain(stream, tally)
            return is_whole
        if at <= last:
            return False
        at -= len(chunk)
    return is_whole


@lru_cache(maxsize=1 << 16)
def _size_and_step(field: bytes) -> tuple[int, int] | None:
    """What a header's size field says, and how far it is to the next header."""
    if not (digits := field.strip(b"\0 ")).isdigit():
        return None
    size = int(digits, 8)
    return size, _BLOCK + size + -size % _BLOCK
