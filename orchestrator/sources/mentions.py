"""Looks for a word in the files that can steer a build. Manuals and the settings of git and of CI cannot."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from orchestrator.sources.archive import read_members

_MAX_BYTES = 1 << 20
_INERT = re.compile(
    r"(?:^|/)(?:\.git[^/]*(?:/|$)|\.pre-commit|\.circleci/|(?:LICENSE|README)[^/]*$)|\.(?:md|rst|html|ipynb)$"
)


def texts_on_disk(members: Mapping[str, Path]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each such file, those nearest to the top first."""
    for name in sorted(members, key=lambda name: name.count("/")):
        with suppress(FileNotFoundError):
            status = members[name].lstat()
            if stat.S_ISREG(status.st_mode) and _may_steer(name, status.st_size):
                yield from _if_text(name, members[name].read_bytes())


def texts_in_archive(archive: Path) -> Iterator[tuple[str, bytes]]:
    for member, content in read_members(archive):
        if content and _may_steer(member.name, member.size):
            yield from _if_text(member.name, content.read())


def as_word(name: str) -> re.Pattern[bytes]:
    """Matches a file's name, but not as a part of a longer one."""
    text = re.escape(os.fsencode(name))
    return re.compile(rb"%b(?![\w-]|\.\w)(?:(?<![\w.-]%b)|(?<=-[IL]%b))" % (text, text, text))


def _may_steer(name: str, size: int) -> bool:
    return size <= _MAX_BYTES and not _INERT.search(name)


def _if_text(name: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if b"\0" not in content[:1024]:
        yield name, content
