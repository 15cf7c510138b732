"""Reads a stranger's tar. It has no table of contents, so it is measured to its end before any member is handed out."""

import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, cast

from zlib_ng import zlib_ng

from orchestrator.sources import tar_stream
from orchestrator.sources.tally import Tally
from orchestrator.sources.tar_skim import skim
from orchestrator.support.activity import Activity

DAMAGE = (tarfile.TarError, cast(type[Exception], zlib_ng.error), OverflowError)

_MOST_GLOBAL_RECORDS = 1000

Member = tuple[tarfile.TarInfo, IO[bytes] | None]


def members(archive: Path, activity: Activity) -> Iterator[Member]:
    """Each member, with its content if it is a file."""
    with tar_stream.opened(archive, activity) as stream:
        is_measured = skim(stream, activity)
    if not is_measured:
        for _ in _counted(archive, activity):
            pass
    yield from _counted(archive, activity)


class _Header(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> "_Header":
        """tarfile takes a damaged header for the end, and the code would be blamed for the files that are missing."""
        stream = cast(tar_stream.TarStream, tar.fileobj)
        global_headers = sum(len(key) + len(value) for key, value in tar.pax_headers.items())
        try:
            with stream.reading_headers(held=global_headers):
                return super().fromtarfile(tar)
        except (IndexError, RecursionError, tarfile.SubsequentHeaderError):  # type: ignore[attr-defined]
            raise ValueError(tar_stream.DAMAGED) from None
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError:
            is_past_header = stream.tell() > tar.offset + tarfile.BLOCKSIZE
            if tar.offset and (any(stream.last_read) or is_past_header or stream.stopped_early()):
                raise ValueError(tar_stream.DAMAGED) from None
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
        tar_stream.opened(archive, activity) as stream,
        tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:", tarinfo=_Header) as tar,
    ):
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]
            if member.size < 0:
                raise ValueError(tar_stream.DAMAGED)
            size = sizes.get(hash(PurePosixPath(member.linkname)), 0) if member.islnk() else member.size
            if member.isreg() or member.islnk():
                sizes[hash(PurePosixPath(member.name))] = size
            tally.add(size, members=1)
            extended_headers.add(member.offset_data - member.offset - tarfile.BLOCKSIZE)
            yield member, tar.extractfile(member) if member.isreg() else None
        stream.drain(tally)
