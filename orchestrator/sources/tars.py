"""Reads a stranger's tar. It has no table of contents, so it is measured to its end before any member is handed out."""

import re
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, cast

from zlib_ng import gzip_ng, zlib_ng

from orchestrator.sources.tally import Tally
from orchestrator.support.activity import Activity

DAMAGE = (tarfile.TarError, cast(type[Exception], zlib_ng.error), OverflowError)

_CHUNK = 1 << 18
_BLOCK = tarfile.BLOCKSIZE
_LONGEST_HEADER = 1 << 20
_EXTENDED_HEADERS = frozenset(b"KLXgx")
_FILES = frozenset(tarfile.REGTYPE + tarfile.AREGTYPE + tarfile.CONTTYPE)
_WITHOUT_CONTENT = frozenset(b"123456")
_END = bytes(_BLOCK)
_SIZE_START, _SIZE_END, _TYPE = 124, 136, 156
_OCTAL = re.compile(rb" *([0-7]+)[\0 ]*")
# An extended header may overrule the size: for a sparse file, or for one too large for the size field.
_SIZE_RECORD = b"size="
_HUGE_SIZE_RECORD = re.compile(rb"size=[0-9]{10}")
_HARD_LINK = ord(tarfile.LNKTYPE)

Member = tuple[tarfile.TarInfo, IO[bytes] | None]


def members(archive: Path, activity: Activity) -> Iterator[Member]:
    """Each member, with its content if it is a file."""
    with _opened(archive) as tar:
        is_measured = _skim(cast(IO[bytes], tar.fileobj), activity)
    if not is_measured:
        for _ in _counted(archive, activity):
            pass
    yield from _counted(archive, activity)


class _Header(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> "_Header":
        """tarfile takes a damaged header for the end, and the code would be blamed for the files that are missing."""
        try:
            return super().fromtarfile(tar)
        except (tarfile.InvalidHeaderError, tarfile.TruncatedHeaderError):  # type: ignore[attr-defined]
            stream = cast(IO[bytes], tar.fileobj)
            if tar.offset and stream.seek(tar.offset) and any(stream.read(_BLOCK)):
                raise ValueError("a header in it is damaged") from None
            raise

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


def _counted(archive: Path, activity: Activity) -> Iterator[Member]:
    tally, extended_headers = Tally(activity), Tally(activity)
    sizes: dict[int, int] = {}  # for hard links; by the hash of a name, which may be long
    with _opened(archive) as tar:
        stream = cast(IO[bytes], tar.fileobj)
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            size = sizes.get(hash(PurePosixPath(member.linkname)), 0) if member.islnk() else max(member.size, 0)
            if member.isreg() or member.islnk():
                sizes[hash(PurePosixPath(member.name))] = size
            tally.add(size, members=1)
            extended_headers.add(member.offset_data - member.offset - _BLOCK)
            yield member, tar.extractfile(member) if member.isreg() else None
            while tar.offset - stream.tell() > _CHUNK and stream.read(_CHUNK):
                activity.cancellation.check()
        _drain(stream, tally)


def _drain(stream: IO[bytes], tally: Tally) -> None:
    """The checksum of a compressed stream is at its very end."""
    while rest := stream.read(_CHUNK):
        tally.add(len(rest))


def _skim(stream: IO[bytes], activity: Activity) -> bool:
    """Counts from each header's type and size alone: tarfile would take many seconds to reach the limit on files.

    False where that may be too little: for a hard link, a sparse or huge file, or a header that is not plain.
    """
    stream.seek(0)
    tally, extended_headers, is_measured, at = Tally(activity), Tally(activity), True, 0
    while chunk := stream.read(_CHUNK):
        total, count, extended, last_block = 0, 0, 0, len(chunk) - _BLOCK
        while at <= last_block and (sizes := _size_and_step(chunk[at + _SIZE_START : at + _SIZE_END])):
            kind, (size, step) = chunk[at + _TYPE], sizes
            if kind in _FILES:
                total, count = total + size, count + 1
            elif kind in _EXTENDED_HEADERS:
                if at + step > len(chunk):
                    _require_short(size)
                    chunk += stream.read(at + step - len(chunk))
                if chunk.find(_SIZE_RECORD, at + _BLOCK, at + _BLOCK + size) >= 0:
                    is_measured = False
                    if _HUGE_SIZE_RECORD.search(chunk, at + _BLOCK, at + _BLOCK + size):
                        break
                extended += step
            elif kind in _WITHOUT_CONTENT:
                count, step, is_measured = count + 1, _BLOCK, is_measured and kind != _HARD_LINK
            else:
                break
            at += step
        tally.add(total, count)
        extended_headers.add(extended)
        if chunk.startswith(_END, at):
            _drain(stream, tally)
            break
        if at <= last_block:
            return False
        at -= len(chunk)
    return is_measured


@lru_cache(maxsize=1 << 16)
def _size_and_step(field: bytes) -> tuple[int, int] | None:
    """What a header's size field says, and how far it is to the next header."""
    if not (digits := _OCTAL.fullmatch(field)):
        return None
    size = int(digits[1], 8)
    return size, _BLOCK + size + -size % _BLOCK
