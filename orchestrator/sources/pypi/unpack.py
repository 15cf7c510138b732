"""Unpacks a release, which is a stranger's archive. Links are made last, so that nothing is written through one."""

import bz2
import errno
import lzma
import os
import re
import stat
import struct
import tarfile
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from zlib_ng import gzip_ng, zlib_ng

from orchestrator.errors import Category, InfrastructureError
from orchestrator.support.activity import Activity

# MERGED The limits on what a release's archive holds.
LARGEST = 8 << 30
MOST_MEMBERS = 500_000


class Tally:
    """Counts declared sizes: neither a tar nor a zip gives more bytes than it declares."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._bytes = self._members = 0

    def add(self, size: int, members: int = 0) -> None:
        self._activity.cancellation.check()
        self._bytes += size
        self._members += members
        if self._bytes > LARGEST or self._members > MOST_MEMBERS:
            raise ValueError(f"it holds more than {LARGEST >> 30} GiB or {MOST_MEMBERS:,} files")


# MERGED The decompressed bytes of a stranger's tar, read forwards only, and with a limit on what is read as headers.
CHUNK = 1 << 18
LONGEST_HEADERS = 2 << 20
DAMAGED = "a header in it is damaged"

# zlib-ng inflates the long runs of an archive bomb twenty times as fast as zlib.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip_ng.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"]": lzma.open,
}


@contextmanager
def opened(archive: Path, activity: Activity) -> Iterator["TarStream"]:
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(archive.open("rb"))
        start = file.read(tarfile.BLOCKSIZE)
        file.seek(0)
        for mark, decompressor in _DECOMPRESSORS.items():
            if start.startswith(mark) and not _is_header(start):
                file = stack.enter_context(decompressor(file))
        yield TarStream(file, activity)


def _is_header(block: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(block, "ascii", "replace")
    except tarfile.HeaderError:
        return False
    return True


def require_short(size: int, room: int = LONGEST_HEADERS) -> None:
    if not 0 <= size <= room:
        raise ValueError(f"a file in it has over {LONGEST_HEADERS >> 20} MiB of headers")


class TarStream:
    def __init__(self, file: IO[bytes], activity: Activity) -> None:
        self._file = file
        self._activity = activity
        self._position = 0
        self._room: int | None = None
        self.last_read = b""

    @contextmanager
    def reading_headers(self, held: int) -> Iterator[None]:
        """tarfile keeps in memory all that precedes a file's content. `held` is what it has already for this file."""
        outer = self._room
        self._room = LONGEST_HEADERS - held if outer is None else outer
        try:
            yield
        finally:
            if outer is None:
                self._room = None

    def read(self, size: int) -> bytes:
        if self._room is not None:
            require_short(size, self._room)
            self._room -= size
        self.last_read = self._file.read(size)
        self._position += len(self.last_read)
        return self.last_read

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> None:
        """Only a false size leads back. That would decompress all again, and zlib-ng rewinds into stale input."""
        if position < self._position:
            raise ValueError(DAMAGED)
        while position > self._position and self.read(min(CHUNK, position - self._position)):
            self._activity.cancellation.check()

    def stopped_early(self) -> bool:
        """Once it has ended. bz2 and lzma end without a word at a later stream that they cannot read."""
        private: Any = self._file
        return isinstance(self._file, bz2.BZ2File | lzma.LZMAFile) and not private._buffer.raw._decompressor.eof

    def drain(self, tally: Tally) -> None:
        """The checksum of a compressed stream is at its very end."""
        while rest := self.read(CHUNK):
            tally.add(len(rest))


# MERGED Measures a tar from the type and size in each header: tarfile takes many seconds to reach the limit on files.
_BLOCK = tarfile.BLOCKSIZE
_END = bytes(_BLOCK)
_EXTENDED_HEADERS = frozenset(b"KLXgx")
_FILES = frozenset(tarfile.REGTYPE + tarfile.AREGTYPE + tarfile.CONTTYPE)
_WITHOUT_CONTENT = frozenset(b"123456")
_HARD_LINK, _SPARSE = tarfile.LNKTYPE + tarfile.GNUTYPE_SPARSE
_SIZE_START, _SIZE_END, _TYPE = 124, 136, 156
# In GNU's header of a sparse file, and in each further block of its map.
_HEADER_GOES_ON, _FULL_SIZE_START, _FULL_SIZE_END, _BLOCK_GOES_ON = 482, 483, 495, 504
_OCTAL = re.compile(rb" *([0-7]+)[\0 ]*")
_BINARY = 0x80
# An extended header may overrule the size: for a sparse file, or for one too large for the size field.
_PAX_HEADERS = frozenset(b"Xx")
_SIZE_KEY = b"size="
_SIZE_RECORD = re.compile(rb"(?m)^[0-9]+ (GNU\.sparse\.(?:real)?)?size=([0-9]{1,30})$")


def skim(stream: TarStream, activity: Activity) -> bool:
    """False where the count may be too low: for a hard link, a sparse or huge file, or a header that is not plain."""
    tally, extended_headers, is_measured, at = Tally(activity), Tally(activity), True, 0
    records: list[tuple[bytes, bytes]] = []
    while chunk := stream.read(CHUNK):
        total, count, extended, last_block = 0, 0, 0, len(chunk) - _BLOCK
        while at <= last_block and (sizes := _size_and_step(chunk[at + _SIZE_START : at + _SIZE_END])):
            kind, (size, step) = chunk[at + _TYPE], sizes
            if kind in _FILES:
                if records:
                    (size, step), records = _overruled(step, records), []
                total, count = total + size, count + 1
            elif kind in _EXTENDED_HEADERS:
                if at + step > len(chunk):
                    require_short(size)
                    chunk += stream.read(at + step - len(chunk))
                if chunk.find(_SIZE_KEY, at + _BLOCK, at + _BLOCK + size) >= 0:
                    is_measured = False
                    if kind in _PAX_HEADERS:
                        records = _SIZE_RECORD.findall(chunk[at + _BLOCK : at + _BLOCK + size])
                extended += step
            elif kind in _WITHOUT_CONTENT:
                count, step, is_measured = count + 1, _BLOCK, is_measured and kind != _HARD_LINK
                records.clear()
            elif kind == _SPARSE and (full := _size_and_step(chunk[at + _FULL_SIZE_START : at + _FULL_SIZE_END])):
                map_size = _sparse_map_size(stream, chunk, at)
                total, count, extended, is_measured = total + full[0], count + 1, extended + map_size, False
                step += min(map_size, last_block - at)
            else:
                break
            at += step
        tally.add(total, count)
        extended_headers.add(extended)
        if chunk.startswith(_END, at):
            stream.drain(tally)
            break
        if at <= last_block:
            return False
        at -= len(chunk)
    return is_measured


def _overruled(step: int, records: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    stored = [int(digits) for is_sparse, digits in records if not is_sparse]
    return max(int(digits) for _, digits in records), _step(stored[-1]) if stored else step


def _sparse_map_size(stream: TarStream, chunk: bytes, at: int) -> int:
    """Of the blocks that follow a sparse file's header. Those past the chunk's end are taken from the stream."""
    size, goes_on = 0, chunk[at + _HEADER_GOES_ON]
    while goes_on:
        require_short(size := size + _BLOCK)
        block = chunk[at + size : at + size + _BLOCK] or stream.read(_BLOCK)
        goes_on = len(block) == _BLOCK and block[_BLOCK_GOES_ON]
    return size


@lru_cache(maxsize=1 << 16)
def _size_and_step(field: bytes) -> tuple[int, int] | None:
    """What a header's size field says, and how far it is to the next header."""
    if field[0] == _BINARY:
        size = int.from_bytes(field[1:], "big")
    elif digits := _OCTAL.fullmatch(field):
        size = int(digits[1], 8)
    else:
        return None
    return size, _step(size)


def _step(size: int) -> int:
    return _BLOCK + size + -size % _BLOCK


# MERGED Reads a stranger's tar. It has no table of contents, so it is measured to its end before any member
# MERGED is handed out.
DAMAGE = (tarfile.TarError, cast(type[Exception], zlib_ng.error), OverflowError)

_MOST_GLOBAL_RECORDS = 1000

Member = tuple[tarfile.TarInfo, IO[bytes] | None]


def members(archive: Path, activity: Activity) -> Iterator[Member]:
    """Each member, with its content if it is a file."""
    with opened(archive, activity) as stream:
        is_measured = skim(stream, activity)
    if not is_measured:
        for _ in _counted(archive, activity):
            pass
    yield from _counted(archive, activity)


class _Header(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> "_Header":
        """tarfile takes a damaged header for the end, and the code would be blamed for the files that are missing."""
        stream = cast(TarStream, tar.fileobj)
        global_headers = sum(len(key) + len(value) for key, value in tar.pax_headers.items())
        try:
            with stream.reading_headers(held=global_headers):
                return super().fromtarfile(tar)
        except (IndexError, RecursionError, tarfile.SubsequentHeaderError):  # type: ignore[attr-defined]
            raise ValueError(DAMAGED) from None
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError:
            is_past_header = stream.tell() > tar.offset + tarfile.BLOCKSIZE
            if tar.offset and (any(stream.last_read) or is_past_header or stream.stopped_early()):
                raise ValueError(DAMAGED) from None
            raise

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It copies the global records for each header."""
        if len(tar.pax_headers) > _MOST_GLOBAL_RECORDS:
            raise ValueError(f"it has over {_MOST_GLOBAL_RECORDS:,} global header records")
        return super()._proc_member(tar)  # type: ignore[misc,no-any-return]


def _counted(archive: Path, activity: Activity) -> Iterator[Member]:
    tally, extended_headers = Tally(activity), Tally(activity)
    sizes: dict[int, int] = {}  # for hard links; by the hash of a name, which may be long
    with (
        opened(archive, activity) as stream,
        tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:", tarinfo=_Header) as tar,
    ):
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            if member.size < 0:
                raise ValueError(DAMAGED)
            size = sizes.get(hash(PurePosixPath(member.linkname)), 0) if member.islnk() else member.size
            if member.isreg() or member.islnk():
                sizes[hash(PurePosixPath(member.name))] = size
            tally.add(size, members=1)
            extended_headers.add(member.offset_data - member.offset - tarfile.BLOCKSIZE)
            yield member, tar.extractfile(member) if member.isreg() else None
        stream.drain(tally)


# MERGED Opens a stranger's zip, if its list of files is within the limits.
_PRIVATE: Any = zipfile
_ZSTD = getattr(zipfile, "zstd", None)  # from Python 3.14
_ZIP_DAMAGE: tuple[type[Exception], ...] = (zipfile.BadZipFile, zlib.error, *([_ZSTD.ZstdError] if _ZSTD else []))

# Of an entry of the list: its size, and the lengths of the name, extra fields and comment that follow.
_ENTRY = struct.Struct("<24xLHHH12x")
_ENTRY_MARK = b"PK\1\2"
_SEE_ZIP64 = 0xFFFFFFFF
_EXTRA_FIELD = struct.Struct("<HHQ")
_ZIP64_FIELD = 1
# Packed bytes that expand to one block of bzip2 (46 MB) at most, and to less with the other methods.
_BZIP2_PORTION, _PORTION = 16, 1024


@contextmanager
def _open_zip(archive: Path, activity: Activity) -> Iterator[zipfile.ZipFile]:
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


_CHUNK = 1 << 20
_LONGEST_LINK = 4096
# A decompressor's OSError has no number. The others come from names that clash or cannot exist.
_ARCHIVE_ERRNOS = (None, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ENOENT, errno.EINVAL)
_FAULTS: tuple[type[Exception], ...] = (
    *DAMAGE,
    *_ZIP_DAMAGE,
    OSError,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
)


def unpack(archive: Path, name: str, folder: Path, activity: Activity) -> Path:
    """The root of the files, somewhere in `folder`, without a single top folder. `name` tells the format."""
    activity.progress(f"unpacking {name}")
    tree = _Tree(folder, activity)
    try:
        (_read_zip if name.endswith(".zip") else _read_tar)(archive, tree, activity)
        return tree.finish()
    except _FAULTS as error:
        if isinstance(error, OSError) and error.errno not in _ARCHIVE_ERRNOS:
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
        raise InfrastructureError(
            f"Cannot unpack {name}: {reason}. Choose another release, or unpack it yourself and use a `path` source.",
            Category.DEPENDENCY,
        ) from None


class _Tree:
    def __init__(self, folder: Path, activity: Activity) -> None:
        self._root = folder / "files"
        self._root.mkdir()
        self._activity = activity
        self._links: dict[Path, str] = {}

    def path(self, name: str) -> Path:
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise ValueError(f"{name!r} lies outside it")
        return self._root / relative

    def add_folder(self, name: str) -> None:
        self.path(name).mkdir(parents=True, exist_ok=True)

    def add_file(self, name: str, content: IO[bytes], mode: int) -> None:
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with content, path.open("wb") as file:
            while chunk := content.read(_CHUNK):
                self._activity.cancellation.check()
                file.write(chunk)
        path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)

    def add_link(self, name: str, target: str) -> None:
        if max(len(name), len(target)) > _LONGEST_LINK:
            raise ValueError("a link in it is too long")
        # With its folders made now, a link that is also the folder of another name is a clash.
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self._links[self.path(name)] = target

    def finish(self) -> Path:
        for path, target in self._links.items():
            path.symlink_to(target)
        tops = list(self._root.iterdir())
        if not tops:
            raise ValueError("it is empty")
        top = tops[0] if len(tops) == 1 and stat.S_ISDIR(tops[0].lstat().st_mode) else self._root
        # Under a name that the archive cannot know, no link can leave the root and come back in.
        root = top.rename(self._root.with_name(uuid.uuid4().hex)).resolve()
        for path in self._links:
            name = path.relative_to(top)
            if not Path(os.path.realpath(root / name)).is_relative_to(root):
                raise ValueError(f"the link {str(name)!r} leads outside it")
        return root


def _read_tar(archive: Path, tree: _Tree, activity: Activity) -> None:
    for member, content in members(archive, activity):
        if member.isdir():
            tree.add_folder(member.name)
        elif member.issym():
            tree.add_link(member.name, member.linkname)
        elif member.islnk():
            tree.add_file(member.name, tree.path(member.linkname).open("rb"), member.mode)
        elif content:
            tree.add_file(member.name, content, member.mode)
        else:
            raise ValueError(f"{member.name!r} is a device or a pipe")


def _read_zip(archive: Path, tree: _Tree, activity: Activity) -> None:
    with _open_zip(archive, activity) as bundle:
        for member in bundle.infolist():
            activity.cancellation.check()
            mode = member.external_attr >> 16
            if member.filename.endswith("/"):
                tree.add_folder(member.filename)
            elif stat.S_ISLNK(mode):
                with content(bundle, member) as target:
                    tree.add_link(member.filename, os.fsdecode(target.read(_LONGEST_LINK)))
            elif stat.S_IFMT(mode) in (0, stat.S_IFREG):
                tree.add_file(member.filename, content(bundle, member), mode)
            else:
                raise ValueError(f"{member.filename!r} is a device or a pipe")
