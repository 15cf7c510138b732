"""The snapshot of a commit, with its submodules and LFS files, the same whatever the user's git settings are."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.sources.archive import LATEST, MTIME, archive_path, is_intact, pack, require_within_limit
from orchestrator.sources.git.command import GITLINK, Git, GitFailure, index_entries, records
from orchestrator.sources.git.git_dir import NewRepository, Stamp, configure, stamp_index
from orchestrator.sources.git.repository import History, LocalRepository, Repository
from orchestrator.sources.snapshot import EVERYTHING, Omission, PathSelection, Reason, Snapshot, unavailable
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked, scratch_folder
from orchestrator.support.files import read_sealed, regular_size, remove_tree, write_sealed
from orchestrator.support.hashing import digest, file_digest
from orchestrator.support.redaction import without_credentials
from orchestrator.support.urls import is_on_the_network, is_on_this_machine, is_path, resolve_url

# Raise this when the same commit would give a different archive.
_FORMAT = 2

# A Git LFS pointer stands for content that may be in the repository's own store.
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\s+oid sha256:([0-9a-f]{64})\s+size \d+\s*")
_LFS_POINTER_SIZES = range(120, 200)


def snapshot_commit(
    repository: Repository,
    commit: str,
    selection: PathSelection | None,
    mirror_of: Callable[[str], Repository],
    activity: Activity,
) -> Snapshot:
    """A whole checkout with its history, or the selected files alone: found in the cache, or put there."""
    history = None if selection else repository.history(commit, activity)
    names = selection and sorted(selection.names)
    # Two clones of one commit may hold different LFS files.
    store = str(repository.shared_dir) if (repository.shared_dir / "lfs").exists() else None
    key = digest(_FORMAT, commit, repository.origin, history and asdict(history), names, store)
    record = cache_folder("sources", "commits") / f"{key}.json"
    with locked(f"git checkout {key}", activity, f"another checkout of {commit[:12]}"):
        if snapshot := _cached_snapshot(record, commit):
            return snapshot
        activity.progress(f"checking out {commit[:12]}")
        with scratch_folder() as folder:
            checkout = _Checkout(folder, selection or EVERYTHING, mirror_of, activity)
            checkout.write(repository, commit, "", history)
            members = checkout.selection.members_of(folder)
            if selection and not members:
                listed = ", ".join(sorted(selection.names))
                raise unavailable(f"Commit {commit[:12]} has none of {listed}. Correct `paths`.")
            # git reads each file that is as old as the index, and would take real LFS content for an edit.
            dates = {name: LATEST for name in members if checkout.lfs_found and f"/{name}".endswith("/.git/index")}
            if selection:
                checkout.omissions.append(Omission(".git", Reason.GIT))
            snapshot = replace(pack(members, activity, dates), commit=commit, omissions=tuple(checkout.omissions))
        if history:
            # Git may pack the same objects in other bytes, which must not cost the user their results.
            meaning = digest(_FORMAT, [asdict(each) for each in checkout.histories], checkout.lfs_found)
            snapshot = replace(snapshot, digest=meaning)
        omitted = [[each.name, each.reason.value] for each in snapshot.omissions]
        fields = [snapshot.archive.stem, snapshot.digest, snapshot.reads_commit, omitted, checkout.lfs_lacking]
        write_sealed(record, fields)
        return snapshot


def lfs_candidates(path: Path, git_dirs: Iterable[Path]) -> list[Path] | None:
    """Where these repositories would store the real content, or None if the file is no LFS pointer."""
    with suppress(FileNotFoundError):
        if regular_size(path) in _LFS_POINTER_SIZES and (pointer := _LFS_POINTER.fullmatch(path.read_bytes())):
            checksum = pointer[1].decode()
            return [folder / "lfs/objects" / checksum[:2] / checksum[2:4] / checksum for folder in git_dirs]
    return None


def copy_lfs_content(pointer: Path, candidates: Iterable[Path], target: Path) -> bool:
    """Write the real file to `target`, with the pointer's mode, if one of the candidates has it whole."""
    for path in candidates:
        if path.is_file() and file_digest(path) == path.name:
            mode = stat.S_IMODE(pointer.stat().st_mode)
            shutil.copyfile(path, target)
            target.chmod(mode)
            return True
    return False


def declared_submodules(members: Mapping[str, Path]) -> Iterator[str]:
    """The submodules that a folder names, even if it came as a zip file and is no repository."""
    for name, path in members.items():
        if path.name == ".gitmodules" and path.is_file():
            for listed in re.findall(rb'^\s*path\s*=\s*"?(.+?)/?"?\s*$', path.read_bytes(), re.MULTILINE):
                yield name.removesuffix(path.name) + os.fsdecode(listed)


@dataclass(frozen=True)
class _Submodule:
    """An entry of `.gitmodules`."""

    name: str
    path: str
    url: str


@dataclass(frozen=True)
class _Checkout:
    """Writes a commit and its submodules below `root`, and collects what it finds on the way."""

    root: Path
    selection: PathSelection
    mirror_of: Callable[[str], Repository]
    activity: Activity
    histories: list[History] = field(default_factory=list)  # what went into each `.git`, parents first
    sizes: dict[str, int] = field(default_factory=dict)  # of the files so far
    omissions: list[Omission] = field(default_factory=list)
    lfs_found: list[str] = field(default_factory=list)  # the files whose real content took a pointer's place
    lfs_lacking: list[str] = field(default_factory=list)  # where the content of the other pointers would be stored

    def write(self, repository: Repository, commit: str, prefix: str, history: History | None) -> None:
        """Check out one commit, with `prefix` before each name. Without a `history`, no `.git` is left anywhere."""
        folder = self.root / prefix
        new = NewRepository(folder, repository.shared_dir, commit, self.activity)
        new.git.read("read-tree", commit)
        entries = index_entries(new.git.read("ls-files", "-z", "--stage"))
        wanted = {name: target for name, (_, target) in entries.items() if self.selection.covers(prefix + name)}
        sizes = new.git.read("cat-file", "--batch-check=%(objectsize)", "--buffer", lines=wanted.values()).splitlines()
        self.sizes.update(
            {prefix + name: int(size) for name, size in zip(wanted, sizes, strict=True) if size.isdigit()}
        )
        require_within_limit(self.sizes.items())
        if history:
            self._copy_history(history, new)

        new.git.read("checkout-index", "-z", "--stdin", lines=wanted, end="\0")
        for name in wanted:
            if not os.path.lexists(folder / name):  # git before 2.30 exits with 0 all the same
                raise GitFailure(f"git could not check out '{name}'. Check the repository with git fsck.")
            self._supply_lfs(repository, prefix + name)

        links = [name for name, (mode, _) in entries.items() if mode == GITLINK]
        links = [name for name in links if name in wanted or self.selection.leads_through(prefix + name)]
        declared = _read_submodules(new.git) if links and ".gitmodules" in entries else {}
        for submodule in (declared[path] for path in links if path in declared):
            path = submodule.path
            if (folder / path).resolve() != folder / path:
                raise GitFailure(f"Submodule '{path}' lies behind a symbolic link. Check the repository with git fsck.")
            self.activity.progress(f"checking out submodule {path}")
            _, pinned = entries[path]
            inner = _find_submodule(submodule, pinned, repository, self.mirror_of, self.activity)
            self.write(inner, pinned, f"{prefix}{path}/", history and inner.history(pinned, self.activity))
            settings = {"active": "true", "url": inner.origin or f"./{path}"}
            configure(new.git_dir, "submodule", settings, name=submodule.name)
        for path in links:
            if not ((folder / path).is_dir() and os.listdir(folder / path)):
                self.omissions.append(Omission(prefix + path, Reason.SUBMODULE))

        if history:
            stamps = {name: Stamp(MTIME, (folder / name).lstat().st_size) for name in entries}
            stamp_index(new.git_dir, len(commit) // 2, stamps)
        else:
            remove_tree(new.git_dir)

    def _supply_lfs(self, repository: Repository, name: str) -> None:
        path = self.root / name
        if candidates := lfs_candidates(path, [repository.shared_dir]):
            if copy_lfs_content(path, candidates, path):
                self.lfs_found.append(name)
            else:
                self.lfs_lacking.extend(map(str, candidates))
                self.omissions.append(Omission(name, Reason.LFS))

    def _copy_history(self, history: History, new: NewRepository) -> None:
        if history.boundary:
            (new.git_dir / "shallow").write_text("".join(f"{commit}\n" for commit in history.boundary))
        options = ["--missing=allow-any"] if history.partial else []
        new.pack("--revs", *options, lines=[history.commit, *history.tags.values()])
        new.detach(history.tags, history.origin)
        self.histories.append(history)


def _cached_snapshot(record: Path, commit: str) -> Snapshot | None:
    if not (fields := read_sealed(record)):
        return None
    checksum, meaning, reads_commit, omitted, lfs_lacking = fields
    if any(map(os.path.exists, lfs_lacking)) or not is_intact(archive_path(checksum)):
        return None
    omissions = tuple(Omission(name, Reason(reason)) for name, reason in omitted)
    return Snapshot(archive_path(checksum), meaning, commit, reads_commit, omissions=omissions)


def _read_submodules(git: Git) -> dict[str, _Submodule]:
    """The submodules of the staged `.gitmodules`, by path. As in a recursive clone, `update = none` leaves one out."""
    sections: dict[str, dict[str, str]] = {}
    for record in records(git.read("config", "--no-includes", "-z", "--list", "--blob=:.gitmodules")):
        key, _, value = record.partition("\n")
        if key.startswith("submodule."):
            name, _, field = key.removeprefix("submodule.").rpartition(".")
            sections.setdefault(name, {})[field] = value
    submodules = (
        _Submodule(name, fields["path"].rstrip("/"), fields.get("url", ""))
        for name, fields in sections.items()
        if "path" in fields and fields.get("update") != "none"
    )
    return {submodule.path: submodule for submodule in submodules}


def _find_submodule(
    submodule: _Submodule, commit: str, parent: Repository, mirror_of: Callable[[str], Repository], activity: Activity
) -> Repository:
    """A repository that has the submodule's commit."""
    failure = None
    for location in _submodule_locations(submodule, parent, activity):
        try:
            repository = LocalRepository.at(Path(location), activity) if is_path(location) else mirror_of(location)
            if repository and repository.find(commit, activity):
                return repository
        except InfrastructureError as error:
            failure = failure or error
    raise failure or unavailable(
        f"Submodule '{submodule.path}' needs commit {commit}, which '{without_credentials(submodule.url)}' does not "
        "have. Push that commit, or correct the URL in .gitmodules."
    )


def _submodule_locations(submodule: _Submodule, parent: Repository, activity: Activity) -> Iterator[str]:
    """Where a submodule may be, first what needs no network. Any will do, since the commit fixes the content."""
    urls = [resolve_url(submodule.url, parent.location)]
    if isinstance(parent, LocalRepository):
        yield str(Path(parent.location, submodule.path))
        yield str(parent.git_dir / "modules" / submodule.name)
        yield str(parent.shared_dir / "modules" / submodule.name)
        urls.append(parent.setting(f"submodule.{submodule.name}.url", activity))
        if upstream := parent.upstream(activity):
            urls.append(resolve_url(submodule.url, upstream))
    for url in sorted(dict.fromkeys(filter(None, urls)), key=is_on_the_network):
        if not is_on_the_network(url) and not (is_on_this_machine(url) and is_on_this_machine(parent.location)):
            raise unavailable(
                f"Submodule '{submodule.path}' points at '{without_credentials(url)}', which is not allowed from "
                f"{without_credentials(parent.location)}. Clone that with its submodules yourself, and give the path."
            )
        yield str(Path(parent.location, url)) if is_path(url) else url
