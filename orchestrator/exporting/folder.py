"""Writes an export into its folder: all of it or none, and over no files but an earlier export's."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.runtimes.docker.build_context import IGNORE_FILE
from orchestrator.sources.folder.own_files import EXPORT_MANIFEST, exported_names
from orchestrator.sources.snapshot import parents
from orchestrator.support.files import remove_tree, write_json
from orchestrator.support.text import legible

DOCKERFILE = "Dockerfile"
SCRIPT = "run.sh"
SOURCES = "cudamatrix-source"
PACKAGES = "cudamatrix-conda"
_DRAFT_PREFIX = ".cudamatrix-draft-"
NOT_FOR_THE_IMAGE = (DOCKERFILE, SCRIPT, SOURCES, PACKAGES, IGNORE_FILE, EXPORT_MANIFEST, f"{_DRAFT_PREFIX}*")


class OutputFolder:
    """The folder that --output names. Its manifest lists the files that an export wrote."""

    def __init__(self, path: Path) -> None:
        if os.path.lexists(path) and not path.is_dir():
            raise InputError(f"{path} is not a folder. Give --output a new or an empty one.")
        self.path = path.resolve()
        if legible(str(self.path)) != str(self.path):  # conda's installer cannot work there
            raise InputError(f"{legible(str(self.path))} is not UTF-8. Choose another --output.")
        self._earlier = exported_names(self.path)

    @property
    def holds_other_files(self) -> bool:
        return any(not (self.path / name).is_dir() for name in set(_names(self.path)) - self._earlier)

    def check_no_overwrite(self, names: Sequence[str]) -> None:
        for name in names:
            for each in (name, *parents(name)):
                path = self.path / each
                is_parent_folder = each != name and path.is_dir() and not path.is_symlink()
                if os.path.lexists(path) and not is_parent_folder and not self._is_ours(each):
                    raise InputError(f"{path} is not from an earlier export. Move it, or choose another --output.")

    @contextmanager
    def draft(self, later: Sequence[str]) -> Iterator[Path]:
        """An empty folder, whose files move into place if the block succeeds. run.sh itself writes those in `later`."""
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=_DRAFT_PREFIX, dir=self.path))
        try:
            new = work / "new"
            new.mkdir()
            yield new
            names = _names(new)
            write_json(new / EXPORT_MANIFEST, {"files": sorted([*names, *later])})
            self.check_no_overwrite([EXPORT_MANIFEST, *names, *later])
            self._swap([EXPORT_MANIFEST, *names], new, work / "old")
        finally:
            remove_tree(work)
            for folder in made:
                with suppress(OSError):
                    folder.rmdir()

    def _swap(self, names: Sequence[str], new: Path, old: Path) -> None:
        """Move the earlier files out and the new ones in. A folder that this empties goes too."""
        with ExitStack() as undo:
            for name in filter(self._is_ours, sorted(self._earlier)):
                os.renames(self.path / name, old / name)
                undo.callback(os.renames, old / name, self.path / name)
            for name in names:
                os.renames(new / name, self.path / name)
                undo.callback(os.renames, self.path / name, new / name)
            undo.pop_all()

    def _is_ours(self, name: str) -> bool:
        """Whether an earlier export wrote it, or for a folder all that it holds."""
        path = self.path / name
        if not os.path.lexists(path) or path.parent.resolve() != path.parent:
            return False
        inside = [f"{name}/{each}" for each in _names(path)] if path.is_dir() and not path.is_symlink() else []
        return self._earlier.issuperset(inside or [name])


def _names(folder: Path) -> list[str]:
    """The files, links and empty folders under a folder."""
    found = []
    for parent, folders, files in os.walk(folder):
        leaves = [name for name in folders if (path := Path(parent, name)).is_symlink() or not os.listdir(path)]
        found += [Path(parent, name).relative_to(folder).as_posix() for name in (*files, *leaves)]
    return sorted(found)
