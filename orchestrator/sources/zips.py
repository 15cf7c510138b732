"""Opens a stranger's zip, if its list of files is within the limits."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from orchestrator.sources.tally import Tally
from orchestrator.support.activity import Activity

_PRIVATE: Any = zipfile
_ZSTD = getattr(zipfile, "zstd", None)  # from Python 3.14
DAMAGE: tuple[type[Exception], ...] = (zipfile.BadZipFile, zlib.error, *([_ZSTD.ZstdError] if _ZSTD else []))

# Of an entry of the list: its size, and the lengths of the name, extra fields and comment that follow.
_ENTRY = struct.Struct("<24xLHHH12x")
_ENTRY_MARK = b"PK\1\2"
_SEE_ZIP64 = 0xFFFFFFFF
_EXTRA_FIELD = struct.Struct("<HHQ")
_ZIP64_FIELD = 1
# Packed bytes that expand to one block of bzip2 (46 MB) at most, and to less with the other methods.
_BZIP2_PORTION, _PORTION = 16, 1024


@contextmanager
def opened(archive: Path, activity: Activity) -> Iterator[zipfile.ZipFile]:
    with archive.open("rb") as file:
        end = _PRIVATE._EndRecData(file)
        for start in _list_starts(end) if end else ():
            file.seek(start)
            _skim(file, Tally(activity))
    with zipfile.ZipFile(archive) as bundle:
        members = bundle.infolist()
        Tally(activity).add(sum(member.file_size for member in members), len(members))
        if len(members) < end[_PRIVATE._ECD_ENTRIES_TOTAL]:
            raise ValueError("its list of files is damaged")
        yield bundle


def content(bundle: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    """Except with deflate, older Pythons expand at once all that they have read, so they get little at a time."""
    file = bundle.open(member)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        packed = file._fileobj  # type: ignore[attr-defined]
        read, portion = packed.read, _BZIP2_PORTION if member.compress_type == zipfile.ZIP_BZIP2 else _PORTION
        packed.read = lambda size: read(min(size, portion))
    return file


def _list_starts(end: list[int]) -> set[int]:
    """Where the list may start. Bytes before the zip move it, and Pythons differ on where a zip64's end begins."""
    start = end[_PRIVATE._ECD_LOCATION] - end[_PRIVATE._ECD_SIZE]
    zip64_end = _PRIVATE.sizeEndCentDir64 + _PRIVATE.sizeEndCentDir64Locator
    return {each for each in (start, start - zip64_end) if each >= 0}


def _skim(file: IO[bytes], tally: Tally) -> None:
    """ZipFile holds the whole list in memory before it tells anything, whatever length the zip claims for it."""
    while len(entry := file.read(_ENTRY.size)) == _ENTRY.size and entry.startswith(_ENTRY_MARK):
        size, name, extra, comment = _ENTRY.unpack(entry)
        rest = file.read(name + extra + comment)
        tally.add(_zip64_size(rest[name : name + extra]) if size == _SEE_ZIP64 else size, members=1)


def _zip64_size(extra: bytes) -> int:
    at = 0
    while at + _EXTRA_FIELD.size <= len(extra):
        kind, length, size = _EXTRA_FIELD.unpack_from(extra, at)
        if kind == _ZIP64_FIELD:
            return int(size)
        at += 4 + length
    return 0
