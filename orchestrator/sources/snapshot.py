"""Files frozen for a cell's work folder."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path


class Reason(Enum):
    """Why a cell lacks something that a build by hand could read."""

    IGNORED = "ignored"
    PRODUCT = "product"
    UNLISTED = "unlisted"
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
    """A plain tar in the cache, whose members are relative to the work folder.

    `digest` covers everything in it that a step could tell apart. `commit` is the full hash, for a git source.
    `reads_commit` is false only where no file mentions MATRIX_COMMIT, so that equal files may share a result.
    `release` is the version that was taken, for a `pypi` source.
    """

    archive: Path
    digest: str
    commit: str | None = None
    reads_commit: bool = True
    release: str | None = None
    omissions: tuple[Omission, ...] = field(default=(), compare=False, repr=False)
    commands: str = field(default="", compare=False, repr=False)  # of the steps, which may name an omission
