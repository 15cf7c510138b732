"""The files of a cell's work folder, as the rewrite rules read them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator import smoke
from orchestrator.sources.archive import read_members
from orchestrator.sources.snapshot import Snapshot


class WorkFiles(Mapping[str, bytes]):
    """The regular files of the user's, by their paths. Each is read from its snapshot when it is asked for."""

    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self._places: dict[str, tuple[Path, int, int]] = {}
        for snapshot in snapshots:
            for member, content in read_members(snapshot.archive):
                self._places.pop(member.name, None)
                if content and ".git" not in member.name.split("/") and not member.name.startswith(f"{smoke.FOLDER}/"):
                    self._places[member.name] = snapshot.archive, member.offset_data, member.size

    def __getitem__(self, name: str) -> bytes:
        archive, offset, size = self._places[name]
        with archive.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
