"""What travels between the coordinator and a node, which share no disk."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray

from orchestrator.errors import InfrastructureError
from orchestrator.execution.context import RunOptions
from orchestrator.matrix.model import Cell, Matrix
from orchestrator.sources.archive import archive_path, is_intact
from orchestrator.sources.snapshot import Snapshot
from orchestrator.store.records import Outcome
from orchestrator.support.files import replacing

_PIECE = 32 << 20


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
    """What the cells of one command share. `runtimes` has the name of each node's, by the node's id.

    `beside` is the folder of the matrix's template, and `catalog` the content of its catalog file.
    """

    id: str
    runtimes: dict[str, str]
    refresh: bool
    matrix: Matrix
    beside: RemoteArchive | None
    catalog: bytes
    secrets: dict[str, str] = field(repr=False)
    secrets_digest: str
    hidden: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class RemoteRequest:
    """`offers` are the stored outcomes that the cell may turn out to reuse, by their keys."""

    cell: Cell
    options: RunOptions
    log_prefix: str
    snapshots: tuple[RemoteArchive, ...]
    apex: RemoteArchive | None
    offers: dict[str, Outcome]
    compilers: int = 1


@dataclass(frozen=True)
class RemoteResponse:
    """`log` is compressed. A reused outcome has `stored_log` instead. `remembered` are the changes to the offers."""

    node: str
    outcome: Outcome
    log: bytes
    stored_log: str | None
    remembered: dict[str, Outcome | None]


def upload(snapshot: Snapshot) -> RemoteArchive:
    return RemoteArchive(snapshot, _pieces(snapshot.archive))


def forget_uploads() -> None:
    _pieces.cache_clear()


@lru_cache(maxsize=16)
def _pieces(archive: Path) -> tuple[Any, ...]:
    with archive.open("rb") as file:
        return tuple(ray.put(piece) for piece in iter(lambda: file.read(_PIECE), b""))
