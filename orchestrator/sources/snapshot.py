"""A snapshot: files frozen for a cell's work folder, with which of them were wanted and which were left out."""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.matrix.model import Patch

ROOT = "."


def unavailable(message: str) -> InfrastructureError:
    """The error for a source that cannot be had as the matrix names it."""
    return InfrastructureError(message, Category.DEPENDENCY)


def parents(name: str) -> Iterator[str]:
    """The folders above a name, nearest first, without the root."""
    while name := name.rpartition("/")[0]:
        yield name


@dataclass(frozen=True)
class PathSelection:
    """Which part of a tree is wanted. Names are relative, with forward slashes, and are never patterns."""

    names: frozenset[str]

    @classmethod
    def of(cls, paths: Iterable[str]) -> "PathSelection":
        names = frozenset(map(posixpath.normpath, paths))
        for name in sorted(names):
            if name.partition("/")[0] in ("", ".."):
                raise InfrastructureError(f"'{name}' lies outside the folder to copy from. List a path inside it.")
        return cls(names)

    def covers(self, name: str) -> bool:
        """Whether this is a listed name, or lies below one."""
        return ROOT in self.names or name in self.names or not self.names.isdisjoint(parents(name))

    def leads_through(self, name: str) -> bool:
        """Whether a listed name lies below this one."""
        return any(listed.startswith(f"{name}/") for listed in self.names)

    def members_of(self, folder: Path) -> dict[str, Path]:
        """The files, links and folders in it that are covered. No link is followed."""

        def fail(error: OSError) -> None:
            raise error

        walk = os.walk(folder, onerror=fail)
        paths = (Path(parent, name) for parent, folders, files in walk for name in (*folders, *files))
        return {name: path for path in paths if self.covers(name := path.relative_to(folder).as_posix())}

    def absent_from(self, found: Collection[str]) -> list[str]:
        return sorted(self.names.difference([ROOT], found, *map(parents, found)))


EVERYTHING = PathSelection(frozenset([ROOT]))


class Reason(Enum):
    """Why a cell lacks something that a build by hand could read."""

    IGNORED = "ignored"
    PRODUCT = "product"
    UNLISTED = "unlisted"
    PRIVATE = "private"
    OWN_FOLDER = "own folder"
    LINK = "link"
    OUTSIDE = "outside"
    LFS = "lfs"
    SUBMODULE = "submodule"
    GIT = "git"
    GIT_PART = "git part"


@dataclass(frozen=True)
class Omission:
    """A file or a folder that is not in a snapshot, by its path from the work folder."""

    name: str
    reason: Reason
    inside: tuple[str, ...] = ()  # paths below a folder, perhaps not all of them


@dataclass(frozen=True)
class Snapshot:
    """A plain tar in the cache, whose members are relative to the work folder."""

    archive: Path
    digest: str  # with `pages`, it covers everything in it that a step could tell apart
    commit: str | None = None  # the full hash, for a git source
    reads_commit: bool = True  # false only where no file mentions MATRIX_COMMIT, so that equal files share a result
    release: str | None = None  # the version that was taken, for a `pypi` source
    # By name, a hash of all the bytes of each file that `digest` covers only in part.
    pages: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    omissions: tuple[Omission, ...] = field(default=(), compare=False, repr=False)
    commands: str = field(default="", compare=False, repr=False)  # of the steps, which may name an omission
    patches: tuple[Patch, ...] = field(default=(), compare=False, repr=False)  # those that applied
    refused_patches: tuple[str, ...] = field(default=(), compare=False, repr=False)  # a warning for each other one
