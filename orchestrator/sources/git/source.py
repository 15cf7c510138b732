"""A git repository as the source of one run."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from orchestrator.errors import Category, InfrastructureError, InputError
from orchestrator.sources.archive import is_intact
from orchestrator.sources.git.checkout import snapshot_commit
from orchestrator.sources.git.command import GitFailure
from orchestrator.sources.git.history import CommitNote, Lineage, changed_files, lacks_files, trace
from orchestrator.sources.git.mirror import Mirror
from orchestrator.sources.git.repository import LocalRepository, Repository, read_commits
from orchestrator.sources.git.shallow_clone import CompletedClone, too_shallow
from orchestrator.sources.git.urls import is_path
from orchestrator.sources.snapshot import PathSelection, Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.disks import translate_disk_errors
from orchestrator.support.once import Once
from orchestrator.support.redaction import without_credentials

T = TypeVar("T")


class GitSource:
    """Shared by the threads of a run, which all see one commit for a ref however the repository moves."""

    def __init__(self, location: str, paths: Sequence[str] = ()) -> None:
        self._location = location
        self._paths = tuple(paths)
        self._mirrors: dict[str, Mirror] = {}
        self._opened: Once[Repository] = Once()
        self._completions: Once[CompletedClone] = Once()
        self._is_completed = False
        self._commits: Once[str | None] = Once()
        self._snapshots: Once[Snapshot] = Once()

    def resolve(self, ref: str, activity: Activity) -> str:
        """The full hash of the commit that `ref` names. `HEAD` is the default branch."""
        with translate_disk_errors():
            if commit := self._find(ref, activity):
                return commit
        raise self._unknown(ref)

    def snapshot(self, ref: str, activity: Activity) -> Snapshot:
        commit = self.resolve(ref, activity)
        with translate_disk_errors():
            return self._snapshots.get(
                commit,
                lambda: self._mending(lambda: self._snapshot(commit, activity), activity),
                still_good=lambda snapshot: is_intact(snapshot.archive),
            )

    def lineage(self, good_ref: str, bad_ref: str, activity: Activity) -> Lineage:
        """What lies between two refs. Every commit that it names can then be given to `snapshot`."""
        with translate_disk_errors():
            good, bad = self._end(good_ref, activity), self._end(bad_ref, activity)
            if good == bad:
                raise InputError(
                    f"{good_ref!r} and {bad_ref!r} are the same commit, {good[:12]}. "
                    "Give one commit that works and another that does not."
                )
            return self._mending(lambda: self._lineage(good, bad, activity), activity)

    def describe(self, commit: str, activity: Activity, against: str | None = None) -> CommitNote:
        """Its files are those that differ from `against`, or else from its first parent."""
        with translate_disk_errors():
            full = self._end(commit, activity)
            return self._mending(lambda: self._describe(full, against, activity), activity)

    def subjects(self, commits: Iterable[str], activity: Activity) -> dict[str, str]:
        """By full hash. A commit that is not at hand is left out."""
        with translate_disk_errors():
            found = read_commits(self.fullest(activity), commits, activity)
        return {commit: stored.subject for commit, stored in found.items()}

    def _find(self, ref: str, activity: Activity) -> str | None:
        """A miss is not remembered, as the ref may be known once a clone is completed."""
        return self._commits.get(ref, lambda: self._resolve(ref, activity), still_good=bool)

    def _resolve(self, ref: str, activity: Activity) -> str | None:
        repository = self.fullest(activity)
        if relative := re.fullmatch(r"([^:~^]+)([~^].*)", ref):
            # `main~2` counts back from the same commit that `main` has in this run.
            if not (start := self._find(relative[1], activity)):
                return None
            return self._mending(
                lambda: repository.find(start, activity) and repository.look_up(start + relative[2], activity), activity
            )
        return self._mending(lambda: repository.find(ref, activity), activity)

    def _end(self, ref: str, activity: Activity) -> str:
        if commit := self._find(ref, activity):
            return commit
        if self._repository(activity).is_shallow():
            try:
                is_cut = self._complete(activity).is_shallow()
            except InputError as error:
                raise InputError(f"Unknown git ref {ref!r}. Check the spelling. If it is right: {error}") from None
            if commit := self._find(ref, activity):
                return commit
            if is_cut:
                raise InputError(f"{self._unknown(ref)} The history is shallow: run `git fetch --unshallow` there.")
        raise InputError(str(self._unknown(ref)))

    def _lineage(self, good: str, bad: str, activity: Activity) -> Lineage:
        repository = self.fullest(activity)
        for end in (good, bad):
            if not repository.find(end, activity):  # refills a mirror that was removed
                raise self._unknown(end)
        lineage = trace(repository, good, bad, activity)
        if not lineage or lacks_files(repository, lineage.commits, activity):
            repository = self._complete(activity)
            lineage = trace(repository, good, bad, activity)
        if not lineage:
            reason = "its upstream lacks it too" if is_path(self._location) else "is itself a shallow clone"
            raise too_shallow(self._location, reason)
        if isinstance(repository, CompletedClone) and self._repository(activity).is_partial():
            for end in (good, bad):
                repository.fetch_commit(end, activity)  # one that is on no branch has not come with its files
        return lineage

    def _describe(self, commit: str, against: str | None, activity: Activity) -> CommitNote:
        repository = self.fullest(activity)
        if not repository.find(commit, activity):
            raise self._unknown(commit)
        stored = read_commits(repository, [commit], activity)[commit]
        other = against or next(iter(stored.parents), None)
        other = other and self._end(other, activity)
        files = changed_files(self.fullest(activity), commit, other, activity)
        return CommitNote(stored.subject, stored.author, stored.date, files)

    def _snapshot(self, commit: str, activity: Activity) -> Snapshot:
        repository = self._repository(activity)
        # A clone serves what it can, so that its commits have the digests that they have in any other run.
        if self._is_completed and (
            not repository.find(commit, activity) or lacks_files(repository, [commit], activity)
        ):
            repository = self.fullest(activity)
        if not repository.find(commit, activity):  # refills a mirror that was removed after the ref was resolved
            raise self._unknown(commit)
        selection = PathSelection.of(self._paths) if self._paths else None
        return snapshot_commit(repository, commit, selection, self._mirror, activity)

    def fullest(self, activity: Activity) -> Repository:
        return self._complete(activity) if self._is_completed else self._repository(activity)

    def _complete(self, activity: Activity) -> Repository:
        """The repository with all the history that can be had."""
        repository = self._repository(activity)
        if isinstance(repository, Mirror):
            repository.fetch_history(activity)
        if not isinstance(repository, LocalRepository):
            return repository
        completed = self._completions.get(
            self._location,
            lambda: self._mending(lambda: CompletedClone.of(repository, self._mirror, activity), activity),
            still_good=CompletedClone.is_present,
        )
        self._is_completed = True
        return completed

    def _repository(self, activity: Activity) -> Repository:
        if not is_path(self._location):
            return self._mirror(self._location)
        return self._opened.get(self._location, lambda: self._open_local(activity))

    def _open_local(self, activity: Activity) -> Repository:
        if repository := LocalRepository.at(Path(self._location), activity):
            return repository
        raise InfrastructureError(
            f"{self._location} is not a git repository. Give the top folder of one, or use a `path` source.",
            Category.DEPENDENCY,
        )

    def _mirror(self, url: str) -> Mirror:
        return self._mirrors.setdefault(url, Mirror(url))

    def _mending(self, work: Callable[[], T], activity: Activity) -> T:
        """Try once more if a failure came from a damaged mirror."""
        try:
            return work()
        except GitFailure:
            discarded = [mirror for mirror in list(self._mirrors.values()) if mirror.discard_if_damaged(activity)]
            if not discarded:
                raise
        return work()

    def _unknown(self, ref: str) -> InfrastructureError:
        remedy = "fetch it there" if is_path(self._location) else "push it"
        return InfrastructureError(
            f"Unknown git ref {ref!r}: it names no single commit in {without_credentials(self._location)}. "
            f"Check the spelling, give more digits of a hash, or {remedy}.",
            Category.DEPENDENCY,
        )
