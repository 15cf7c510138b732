"""The decompressed bytes of a stranger's tar, read forwards only, and with a limit on what is read as headers."""

import bz2
import lzma
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from zlib_ng import gzip_ng

from orchestrator.sources.tally import Tally
from orchestrator.support.activity import Activity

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
