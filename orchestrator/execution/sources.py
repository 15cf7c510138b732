"""The files that a cell's work folder starts with."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

from orchestrator import smoke
from orchestrator.environments.mirrors import apex_repository
from orchestrator.errors import InfrastructureError
from orchestrator.matrix.model import Cell, Matrix, Patch
from orchestrator.sources.archive import find_or_pack, is_intact
from orchestrator.sources.folder.source import FolderUsage, snapshot_files, snapshot_folder
from orchestrator.sources.git.command import Git
from orchestrator.sources.git.source import GitSource
from orchestrator.sources.mentions import texts_in_archive
from orchestrator.sources.patches import Patcher
from orchestrator.sources.pypi.source import IndexSettings, ReleaseSource
from orchestrator.sources.snapshot import EVERYTHING, PathSelection, Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.once import Once
from orchestrator.support.redaction import without_credentials
from orchestrator.support.urls import is_on_this_machine


class Sources:
    """Gets each cell's files from the matrix's source. A folder is read once, so all cells get the same files."""

    def __init__(self, matrix: Matrix, results: Path, settings: IndexSettings, *, refresh: bool = False) -> None:
        self._matrix, self.index = matrix, settings
        self._results = [results.resolve()]
        source = matrix.source
        self.git = GitSource(source.git, source.paths, anonymous=matrix.untrusted) if source and source.git else None
        self.pypi = (
            ReleaseSource(source.pypi, source.paths, settings, refresh=refresh) if source and source.pypi else None
        )
        self._apex = GitSource(apex_repository())
        self._read: Once[Snapshot] = Once()
        self._folder: Once[list[Snapshot]] = Once()
        self._use_patches(matrix.patches)

    def with_patch(self, patch: Patch) -> "Sources":
        """The same files, with one more patch after the matrix's."""
        other = copy(self)
        other._use_patches((*self._matrix.patches, patch))
        return other

    def snapshots(self, cell: Cell, activity: Activity) -> list[Snapshot]:
        """The cell's `originals`, with the patches that apply to them."""
        originals = self.originals(cell, activity)
        if not (patcher := self._patcher):
            return originals
        key = tuple((each.archive, each.commit, each.release) for each in originals)
        return self._patched.get(
            key,
            lambda: patcher.apply(originals, activity),
            lambda found: all(is_intact(each.archive) for each in found),
        )

    def originals(self, cell: Cell, activity: Activity) -> list[Snapshot]:
        """The source, the matrix's `files` and the ready-made smoke tests on top of it, and last a folder's `.git`."""
        matrix, source = self._matrix, self._source(cell, activity)
        found = [replace(each, commands="\n".join(matrix.commands)) for each in source[:1]]
        if matrix.files:
            found.append(self._files(activity))
        if smoke.is_used(matrix.commands):
            found.append(self._read.get("smoke", lambda: find_or_pack(smoke.members(), activity)))
        return found + source[1:]

    def listed_files(self, activity: Activity) -> Snapshot | None:
        """The matrix's `files`, if it has any."""
        return self._files(activity) if self._matrix.files else None

    def apex(self, ref: str, activity: Activity) -> Snapshot:
        return self._apex.snapshot(ref, activity)

    def _use_patches(self, patches: Sequence[Patch]) -> None:
        self._patcher = patcher_of(self._matrix, patches) if patches else None
        self._patched: Once[list[Snapshot]] = Once()

    def _source(self, cell: Cell, activity: Activity) -> list[Snapshot]:
        if self.git:
            return [self.git.snapshot(cell.axes.get("commit", "HEAD"), activity)]
        if self.pypi:
            return [self.pypi.snapshot(cell.axes.get("release"), activity)]
        if not ((source := self._matrix.source) and (folder := source.path)):
            return []
        return self._folder.get(
            folder, lambda: snapshot_folder(folder, source.paths, self._results, activity, self._use(activity))
        )

    def _files(self, activity: Activity) -> Snapshot:
        matrix = self._matrix
        return self._read.get(
            "files", lambda: snapshot_files(matrix.file.parent, matrix.files, self._results, activity)
        )

    def _use(self, activity: Activity) -> FolderUsage:
        """The texts that may name a file: a step may run an axis, a variable, or a script that we hand it."""
        matrix = self._matrix
        values = {value for cell in matrix.cells for value in cell.axes.values()}
        values |= {entry.text for entry in (*matrix.environment.env.values(), *matrix.environment.pip)}
        scripts = [text.encode(errors="replace") for text in values]
        if matrix.environment.template:
            scripts.append(matrix.environment.template.read_bytes())
        if matrix.files:
            scripts += [text for _, text in texts_in_archive(self._files(activity).archive)]
        return FolderUsage(matrix.file, "\n".join(matrix.commands), scripts, matrix.untrusted)


def patcher_of(matrix: Matrix, patches: Sequence[Patch]) -> Patcher:
    """Raises `InputError` for a damaged patch."""
    paths = matrix.source.paths if matrix.source else ()
    return Patcher(patches, PathSelection.of([*paths, *matrix.files]) if paths else EVERYTHING)


def describe_source(matrix: Matrix) -> str:
    """The source in a few words for reports, with no credentials and no path of this machine."""
    source = matrix.source
    if source and source.git:
        return Path(source.git).name if is_on_this_machine(source.git) else without_credentials(source.git)
    if not (source and source.path):
        return (source and source.pypi) or "none"
    with suppress(InfrastructureError):
        if revision := _revision(source.path):
            return f"the folder {source.path.name} at {revision}"
    return f"the folder {source.path.name}"


def _revision(folder: Path) -> str | None:
    git = Git(folder, Activity(), timeout=60).ask
    if not (git("ls-files", "--", ".") and (commit := git("rev-parse", "--verify", "--quiet", "HEAD")[:12])):
        return None
    return commit + (" with uncommitted changes" if git("status", "--porcelain", "-uno", "--", ".") else "")
