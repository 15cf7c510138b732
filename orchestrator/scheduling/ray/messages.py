"""What travels between the coordinator and a node, which share no disk."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray

import orchestrator
from orchestrator.errors import InfrastructureError
from orchestrator.execution.request import RunOptions, Secrets
from orchestrator.matrix.model import Cell, Matrix
from orchestrator.sources.archive import archive_path, is_intact
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.records import Outcome
from orchestrator.support.files import replacing
from orchestrator.support.hashing import digest, file_digest
from orchestrator.support.shipped import DOCKERFILES

_PIECE = 32 << 20
_NOT_CODE = ("__pycache__", "shipped")  # a wheel has in `shipped` what a checkout has beside the package


@dataclass(frozen=True)
class RemoteArchive:
    """A snapshot in Ray's object store. A node fetches it only if its own cache lacks it."""

    snapshot: Snapshot
    pieces: tuple[Any, ...]

    def download(self) -> Snapshot:
        archive = archive_path(self.snapshot.archive.stem)
        if not is_intact(archive):
            with replacing(archive) as draft, draft.open("wb") as file:
                for piece in self.pieces:
                    file.write(ray.get(piece))
            if not is_intact(archive):
                raise InfrastructureError("The source was damaged on its way to the node.", hint="Run it again.")
        return replace(self.snapshot, archive=archive)


@dataclass(frozen=True)
class RunSpec:
    """What the cells of one command share: all that a node needs to make its own `RunContext`."""

    id: str
    runtimes: dict[str, str]  # the name of each node's, by the node's id
    matrix: Matrix
    template_folder: RemoteArchive | None
    catalog: bytes  # the content of the matrix's catalog file
    options: RunOptions
    secrets: Secrets
    refresh: bool


@dataclass(frozen=True)
class RemoteRequest:
    """A `CellRequest` on its way to a node, with the files that the cell needs."""

    cell: Cell
    fields: dict[str, Any]  # of the request, but for its job, which the node plans again
    snapshots: tuple[RemoteArchive, ...]
    apex: RemoteArchive | None
    entries: dict[str, Outcome]  # the stored outcomes that the cell may turn out to reuse, by their keys
    cpus: float


@dataclass(frozen=True)
class RemoteResponse:
    """A cell's result on its way back."""

    node: str
    outcome: Outcome
    log: bytes  # compressed
    reused_log: str | None  # the name of a reused outcome's log, which is not sent
    changes: dict[str, Outcome | None]  # to make to the coordinator's result index


def _build() -> str:
    """The version, and a hash of all our code, data and templates. Many builds share a version."""
    package = Path(orchestrator.__file__).parent
    files = {}
    for folder in (package, DOCKERFILES):
        for path in folder.rglob("*"):
            name = path.relative_to(folder)
            if path.is_file() and not any(part in _NOT_CODE or part.startswith(".") for part in name.parts):
                files[name.as_posix()] = file_digest(path)
    return f"{orchestrator.__version__} (build {digest(files)[:12]})"


BUILD = _build()


def upload(snapshot: Snapshot) -> RemoteArchive:
    return RemoteArchive(snapshot, _pieces(snapshot.archive))


def forget_uploads() -> None:
    _pieces.cache_clear()


@lru_cache(maxsize=16)
def _pieces(archive: Path) -> tuple[Any, ...]:
    with archive.open("rb") as file:
        return tuple(ray.put(piece) for piece in iter(lambda: file.read(_PIECE), b""))
