"""Inputs that are past a limit. A packed stream may be made of several, so a large archive takes no time to make."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable

GIB = 1 << 30

Compress = Callable[[bytes], bytes]


def axes(count: int, values: int) -> str:
    return "matrix:\n" + "".join(f"  a{number}: {list(range(values))}\n" for number in range(count))


def _aliases(first: str, times: int, levels: int) -> str:
    rest = (f"x-{level + 1}: &a{level + 1} [{f'*a{level}, ' * times}]\n" for level in range(levels))
    return f"x-0: &a0 {first}\n" + "".join(rest)


# The part of a matrix file after its `build`, and words of the refusal.
MATRICES = {
    "size": ("#" * 2_000_000, "2,000,000 bytes"),
    "nesting": ("x-a: " + "[" * 500_000, "20 levels"),
    "nesting by alias": (_aliases("a", times=1, levels=2000), "20 levels"),
    "items": ("x-a: [" + "a," * 900_000 + "]", "200,000 items"),
    "items by alias": (_aliases("a", times=10, levels=12), "aliases expanded"),
    "characters by alias": (_aliases("a" * 1_000_000, times=10, levels=1), "8,000,000 characters"),
    "axes": (axes(65, 1), "64 axes"),
    "cells": (axes(12, 10), "1,000,000,000,000 cells, over the limit of 100,000"),
    "cells times text": (axes(3, 10) + f"  b: {'b' * 1_000_000}", "40,000,000 characters"),
    "included cells": (axes(5, 10) + "  include: {b: 1}", "100,001 cells"),
}


def header(name: str, size: int = 0, form: int = tarfile.GNU_FORMAT, **fields: object) -> bytes:
    member = tarfile.TarInfo(name)
    for key, value in {"size": size, **fields}.items():
        setattr(member, key, value)
    return member.tobuf(form)  # type: ignore[arg-type]


def _gibibyte(compress: Compress) -> bytes:
    return compress(bytes(GIB >> 6)) * 64


def _large_files(compress: Compress) -> bytes:
    return (compress(header("a", GIB)) + _gibibyte(compress)) * 9


def _empty_files(form: int) -> bytes:
    return gzip.compress(header("a", 0, form, mtime=1.5) * 10_000) * 51


def _hard_links() -> bytes:
    links = header("b", type=tarfile.LNKTYPE, linkname="./a") * 8
    return gzip.compress(header("a", GIB)) + _gibibyte(gzip.compress) + gzip.compress(links)


def empty_zip(files: int, claimed_size: int = 0) -> bytes:
    """The last file says that it has `claimed_size` bytes."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number in range(files):
            archive.writestr(str(number), "")
        archive.infolist()[-1].file_size = claimed_size
    return buffer.getvalue()


ARCHIVES: dict[str, dict[str, Callable[[], bytes]]] = {
    "tar.gz": {
        "one huge file": lambda: gzip.compress(header("a", 9 * GIB)),
        "large files": lambda: _large_files(gzip.compress),
        "empty files": lambda: _empty_files(tarfile.GNU_FORMAT),
        "empty files, in pax form": lambda: _empty_files(tarfile.PAX_FORMAT),
        "hard links": _hard_links,
        "zeros after the end": lambda: gzip.compress(header("a")) + _gibibyte(gzip.compress) * 9,
    },
    "zip": {"one huge file": lambda: empty_zip(1, 9 * GIB), "empty files": lambda: empty_zip(500_001)},
    "tar.xz": {"large files": lambda: _large_files(lzma.compress)},
    "tar.bz2": {"large files": lambda: _large_files(bz2.compress)},
}
