"""Measures a tar from the type and size in each header: tarfile takes many seconds to reach the limit on files."""

import re
import tarfile
from functools import lru_cache

from orchestrator.sources.tally import Tally
from orchestrator.sources.tar_stream import CHUNK, TarStream, require_short
from orchestrator.support.activity import Activity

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
