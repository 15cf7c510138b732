"""The snapshot of one commit: found in the cache, or checked out and put there."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.archive import archive_path, is_intact, pack
from orchestrator.sources.checkout import Checkout
from orchestrator.sources.dating import LATEST
from orchestrator.sources.repository import Repository
from orchestrator.sources.selection import EVERYTHING, Selection
from orchestrator.sources.snapshot import Omission, Reason, Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked, scratch_folder
from orchestrator.support.files import read_sealed, write_sealed
from orchestrator.support.hashing import digest

# Raise this when the same commit would give a different archive.
_FORMAT = 2


def snapshot_commit(
    repository: Repository,
    commit: str,
    selection: Selection | None,
    mirror_of: Callable[[str], Repository],
    activity: Activity,
) -> Snapshot:
    """A whole checkout with its history, or the selected files alone."""
    history = None if selection else repository.history(commit, activity)
    names = selection and sorted(selection.names)
    # Two clones of one commit may hold different LFS files.
    store = str(repository.shared_dir) if (repository.shared_dir / "lfs").exists() else None
    key = digest(_FORMAT, commit, repository.origin, history and asdict(history), names, store)
    with locked(f"git checkout {key}", activity, f"another checkout of {commit[:12]}"):
        if snapshot := _recall(key, commit):
            return snapshot
        activity.progress(f"checking out {commit[:12]}")
        with scratch_folder() as folder:
            checkout = Checkout(folder, mirror_of, activity)
            checkout.write(repository, commit, folder, selection or EVERYTHING, history)
            members = (selection or EVERYTHING).members_of(folder)
            if selection and not members:
                listed = ", ".join(sorted(selection.names))
                raise InfrastructureError(
                    f"Commit {commit[:12]} has none of {listed}. Correct `paths`.", Category.DEPENDENCY
                )
            # git reads each file that is as old as the index, and would take real LFS content for an edit.
            dates = {name: LATEST for name in members if checkout.lfs_found and f"/{name}".endswith("/.git/index")}
            omissions = (*checkout.omissions, *([Omission(".git", Reason.GIT)] if selection else []))
            snapshot = replace(pack(members, activity, dates), commit=commit, omissions=omissions)
        if history:
            # Git may pack the same objects in other bytes, which must not cost the user their results.
            meaning = digest(_FORMAT, [asdict(each) for each in checkout.histories], checkout.lfs_found)
            snapshot = replace(snapshot, digest=meaning)
        omitted = [[each.name, each.reason.value] for each in omissions]
        fields = [snapshot.archive.stem, snapshot.digest, snapshot.reads_commit, omitted, checkout.lfs_lacking]
        write_sealed(_record(key), fields)
        return snapshot


def _record(key: str) -> Path:
    return cache_folder("sources", "commits") / f"{key}.json"


def _recall(key: str, commit: str) -> Snapshot | None:
    if not (fields := read_sealed(_record(key))):
        return None
    checksum, meaning, reads_commit, omitted, lfs_lacking = fields
    if any(map(os.path.exists, lfs_lacking)) or not is_intact(archive := archive_path(checksum)):
        return None
    omissions = tuple(Omission(name, Reason(reason)) for name, reason in omitted)
    return Snapshot(archive, meaning, commit, reads_commit, omissions=omissions)
