"""A `.git` for a folder's snapshot, made anew so that none of the user's settings, hooks or logins get in."""

import os
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.sources.archive import LATEST, archive_path, is_intact, pack
from orchestrator.sources.git.command import GITLINK, Git, index_entries, records
from orchestrator.sources.git.git_dir import NewRepository, Stamp, configure, stamp_index
from orchestrator.sources.git.repository import LocalRepository
from orchestrator.sources.snapshot import EVERYTHING, Omission, Reason, Snapshot
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked, scratch_folder
from orchestrator.support.files import read_sealed, write_sealed
from orchestrator.support.hashing import digest
from orchestrator.support.redaction import without_credentials
from orchestrator.support.urls import is_on_the_network

# Raise this when the same state would give a different archive.
_FORMAT = 1
# A repository with more kibibytes than this gives its commits and tags, and the files of HEAD alone.
WHOLE_HISTORY_LIMIT = 32 << 10

# git itself, and the tools that take a version from it. An address that ends in .git does not count.
_ASKS_GIT = re.compile(
    rb"git(?<![a-z]git)(?<!\w\.git)(?!hub|lab|ignore)|pygit|libgit|[_-]scm\b|[_-]vcs\b|versioneer|versioningit"
    rb"|dunamai|dynamic[_-]versioning|miniver|\bpbr\b|\bvcs_tag|\"scm\"|vergen"
)


@dataclass(frozen=True)
class WorkTree:
    """The state of the git work tree that a folder lies in, which is only ever read. Names are paths from `folder`."""

    folder: Path
    top: Path
    repository: LocalRepository
    entries: dict[str, tuple[str, str]]  # of the index: a mode and an object
    edited: frozenset[str]  # these differ from the index, or are deleted

    @classmethod
    def around(cls, folder: Path, activity: Activity) -> "WorkTree | None":
        git = Git(folder, activity)
        top = Path(git.ask("rev-parse", "--show-toplevel"))
        if not (top.is_absolute() and folder.is_relative_to(top) and (repository := LocalRepository.at(top, activity))):
            return None
        entries = index_entries(git.ask("ls-files", "-z", "--stage"))
        entries.pop("./", None)  # that is the folder itself, as a submodule that is not initialised
        reply = git.run("ls-files", "-z", "--modified")  # it fails where a filter's program is not installed
        return cls(folder, top, repository, entries, frozenset(records(reply.output) if reply.exit.ok else entries))

    @property
    def submodules(self) -> list[str]:
        return [name for name, (mode, _) in self.entries.items() if mode == GITLINK]

    def staged(self, name: str, activity: Activity) -> bytes:
        """A file's content in the index, or nothing if a partial clone lacks it."""
        return Git(self.folder, activity).run("cat-file", "blob", self.entries[name][1]).output


def may_ask_git(texts: Iterable[bytes]) -> bool:
    return any(_ASKS_GIT.search(text.lower()) for text in texts)


def snapshot_git(
    trees: Mapping[str, WorkTree], stamps: Mapping[str, Stamp], hidden: Set[str], activity: Activity
) -> Snapshot:
    """The `.git` of each of the `trees`, which are keyed by a prefix: their folder's name and a slash, or nothing.

    `stamps` are those of the files that are as the index has them. git will not look at the `hidden` ones.
    """
    states = {prefix: _state(tree, prefix, hidden, activity) for prefix, tree in trees.items()}
    described = {prefix: asdict(state) for prefix, state in states.items()}
    key = digest(_FORMAT, described, stamps, sorted(hidden))
    record = cache_folder("sources", "commits") / f"{key}.json"
    with locked(f"git folder {key}", activity, "another copy of the history"):
        if not ((checksum := read_sealed(record)) and is_intact(archive_path(checksum))):
            activity.progress("copying the git history")
            with scratch_folder() as scratch:
                for prefix, tree in trees.items():
                    own = {name: stamps[prefix + name] for name in tree.entries if prefix + name in stamps}
                    _write(scratch / prefix, tree, states[prefix], own, activity)
                dates = {f"{prefix}.git/index": LATEST for prefix in trees}  # git doubts an index as old as its files
                checksum = pack(EVERYTHING.members_of(scratch), activity, dates).archive.stem
            write_sealed(record, checksum)
    # What is hidden changes with our own output, and a step cannot tell it from an unchanged file.
    meaning = digest(_FORMAT, {prefix: fields | {"hidden": None} for prefix, fields in described.items()})
    return Snapshot(archive_path(checksum), meaning, reads_commit=False, omissions=tuple(_omissions(states)))


@dataclass(frozen=True)
class _State:
    """All that a step can learn from one `.git`."""

    commit: str | None
    branch: str | None
    refs: dict[str, str]
    shallow: str
    origin: str | None
    entries: dict[str, tuple[str, str]]
    hidden: list[str]
    part: str | None  # the folder's path, where it is not the top of its repository
    is_whole: bool


def _omissions(states: Mapping[str, _State]) -> Iterable[Omission]:
    for prefix, state in states.items():
        if state.part:
            yield Omission("the top of the git repository", Reason.OUTSIDE)
        yield Omission(f"{prefix}.git", Reason.GIT_PART, () if state.is_whole else ("objects",))


def _state(tree: WorkTree, prefix: str, hidden: Set[str], activity: Activity) -> _State:
    repository = tree.repository
    commit = repository.look_up("HEAD", activity)
    branch = Git(tree.folder, activity).ask("symbolic-ref", "--quiet", "HEAD") or None
    refs = repository.tags(activity) | ({branch: commit} if branch and commit else {})
    url = repository.setting("remote.origin.url", activity)  # a submodule's relative URL needs it
    origin = without_credentials(url).partition("?")[0] if is_on_the_network(url) else None
    part = None if tree.folder == tree.top else tree.folder.relative_to(tree.top).as_posix()
    sizes = re.findall(r"^size(?:-pack)?: (\d+)", repository.git(activity).read("count-objects", "-v"), re.M)
    borrows = (repository.shared_dir / "objects/info/alternates").exists() or repository.is_partial()
    is_whole = not part and not borrows and sum(map(int, sizes)) <= WHOLE_HISTORY_LIMIT
    tracked = sorted(name for name in tree.entries if prefix + name in hidden)
    return _State(commit, branch, refs, repository.shallow_file(), origin, tree.entries, tracked, part, is_whole)


def _write(folder: Path, tree: WorkTree, state: _State, stamps: Mapping[str, Stamp], activity: Activity) -> None:
    any_hash = state.commit or next((target for _, target in state.entries.values()), "")  # it tells the format
    new = NewRepository(folder, tree.repository.shared_dir, any_hash, activity)
    head = f"ref: {state.branch}" if state.branch else state.commit
    (new.git_dir / "HEAD").write_bytes(os.fsencode(f"{head}\n"))
    if state.shallow:
        (new.git_dir / "shallow").write_text(state.shallow)
    refs = _copy_objects(new, state)
    if state.entries:
        listed = (f"{mode} {target}\t{name}" for name, (mode, target) in state.entries.items())
        new.git.read("update-index", "-z", "--index-info", lines=listed, end="\0")
        new.git.read("update-index", "--assume-unchanged", "-z", "--stdin", lines=state.hidden, end="\0")
        stamp_index(new.git_dir, len(any_hash) // 2, stamps)
    configure(new.git_dir, "submodule", {"active": "."})
    new.detach(refs, state.origin)


def _copy_objects(new: NewRepository, state: _State) -> dict[str, str]:
    """Pack the history and the staged files, and return the refs to write."""
    git = new.git
    refs = dict(state.refs)
    tips = [*filter(None, [state.commit]), *refs.values()]
    walk = ["rev-list", "--objects", "--missing=allow-any", "--stdin"]
    filters = [] if state.is_whole else ["--filter=tree:0"]
    objects = git.read(*walk, *filters, lines=tips).split("\n") if tips else []
    if state.commit and not state.is_whole:
        whole = git.read("rev-parse", f"{state.commit}^{{tree}}")
        own = f"{state.commit}:{state.part or ''}"
        kind, _, part = git.read("cat-file", "--batch-check=%(objecttype) %(objectname)", lines=[own]).partition(" ")
        if kind != "tree":
            part = git.read("mktree")
        objects += git.read(*walk, lines=[part]).split("\n")
        if part != whole:  # the work folder is the top of its repository, so HEAD must seem to hold it alone
            refs[f"refs/replace/{whole}"] = part
    staged = [target for mode, target in state.entries.values() if mode != GITLINK]
    objects += filter(str.isalnum, git.read("cat-file", "--batch-check=%(objectname)", lines=staged).split("\n"))
    new.pack(lines=(line.partition(" ")[0] for line in objects if line))
    return refs
