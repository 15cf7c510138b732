"""Goes through a folder, and sorts what it holds into what is copied and what is left out."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.errors import InfrastructureError
from orchestrator.sources.folder.build_products import HEADERS, SOURCES, is_build_output
from orchestrator.sources.folder.own_files import own_names
from orchestrator.sources.git import git_dir
from orchestrator.sources.git.command import Git, git_is_installed, records
from orchestrator.sources.snapshot import ROOT, PathSelection, Reason, parents
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_root, scratch_folder

# The user's global excludes have no say in what is copied.
_NO_GLOBAL_EXCLUDES = ("-c", f"core.excludesFile={os.devnull}")
# A user's own settings for a build, such as config.mk. Most builds read one only if it is there.
_SETTINGS = re.compile(
    r"(?!.*(?:secret|credential|token|password))"
    r"(?:.*\.(?:mk|mak|c?make|cfg|conf|config|ini|local|user|sh)|(?:gnu)?make(?:file)?\..+"
    r"|.*(?:conf|config|settings|presets)(?:[._-]local)?\.(?:py|json|toml|ya?ml|txt))",
    re.IGNORECASE,
)
_SECRET = re.compile(r"secret|credential|password|token(?!i[sz])|^id_|netrc|^pip\.conf$|\.(?:env|key|pem|p12)$", re.I)


@dataclass(frozen=True)
class Listing:
    """What git says of a folder, by names below `root`."""

    root: Path
    kept: frozenset[str]  # files, and the folders that are repositories with rules of their own
    ignored_folders: frozenset[str]
    tracked: frozenset[str]  # files, and the folders above them

    def name_of(self, path: Path) -> str:
        return str(path)[len(str(self.root)) :].lstrip("/")


@dataclass(frozen=True)
class _Rules:
    """What holds in one folder."""

    listing: Listing | None
    own: tuple[tuple[str, re.Pattern[str]], ...] = ()  # folders above that hold our files, and which those are
    is_named: bool = False  # it was asked for by name, so it is copied whole

    def is_ours(self, name: str) -> bool:
        return any(pattern.fullmatch(name.removeprefix(prefix)) for prefix, pattern in self.own)


class Walk:
    """One pass through a folder, and what it found. A folder that holds only what is left out does not appear."""

    def __init__(
        self,
        folder: Path,
        paths: Sequence[str],
        results: Sequence[Path],
        activity: Activity,
        *,
        is_source: bool,
        untrusted: bool = False,
    ) -> None:
        if not folder.is_dir():
            raise InfrastructureError(f"{folder} is not a folder. Correct its path in the matrix file.")
        self.root = folder.resolve()
        self.selection = PathSelection.of(paths)
        self.activity = activity
        self.is_source = is_source  # otherwise these are the matrix's `files`, which are taken as they are
        self.members: dict[str, Path] = {}  # files, links and empty folders
        self.left_out: dict[str, Reason] = {}
        self.ignored_sources: set[str] = set()
        self.repositories: list[str] = []  # the folders below the root that have a `.git`
        self._is_untrusted = untrusted
        self._cache = cache_root()
        self._results = {path.resolve() for path in results}

        listing = None
        if is_source and git_is_installed():
            listing = list_folder(self.root, activity)
        elif is_source:
            activity.note("git is not installed, so nothing was ignored: .gitignore has no effect on the copy")
        self._enter(self.root, "", _Rules(listing, is_named=not is_source))

    def leads_outside(self, link: Path) -> bool:
        return not Path(os.path.realpath(link)).is_relative_to(self.root)

    def _enter(self, folder: Path, prefix: str, rules: _Rules) -> None:
        self.activity.cancellation.check()
        try:
            children = os.listdir(folder)
        except FileNotFoundError:
            return
        name = prefix[:-1]
        count = len(self.members)
        if own := own_names(folder, children, holds_results=folder in self._results):
            rules = replace(rules, own=(*rules.own, (prefix, own)))
        if name and ".git" in children:
            self.repositories.append(name)
        is_our_folder = rules.own and folder.name in ("runs", "bisects", "fixes", "reuse")
        if name and not children and self.selection.covers(name) and not is_our_folder:
            self.members[name] = folder
        for child in children:
            if child != ".git" and not rules.is_ours(prefix + child):
                self._sort(folder / child, prefix + child, rules)
        if own and name and len(self.members) == count:
            self.left_out[name] = Reason.OWN_FOLDER

    def _sort(self, path: Path, name: str, rules: _Rules) -> None:
        wanted = self.selection.covers(name)
        on_the_way = self.selection.leads_through(name)
        is_listed = name in self.selection.names
        if not wanted and not on_the_way:
            self.left_out[name] = Reason.UNLISTED
            return
        if (is_listed or on_the_way) and path.is_symlink() and (not self.is_source or self.leads_outside(path)):
            path = Path(os.path.realpath(path))
            rules = replace(rules, listing=None)
            if not path.exists():
                return
        if path == self._cache:
            return
        reason = self._reason_to_leave(path, name, rules)
        if reason and is_listed:
            rules = replace(rules, is_named=True)
        elif reason:
            self.left_out[name] = reason
            if not on_the_way:
                return
        if path.is_symlink() or not path.is_dir():
            if wanted:
                self.members[name] = path
        elif reason and not is_listed:
            self._take_listed(name)
        else:
            if rules.listing and rules.listing.name_of(path) in rules.listing.kept:
                rules = replace(rules, listing=list_folder(path, self.activity))
            self._enter(path, f"{name}/", rules)

    def _take_listed(self, folder: str) -> None:
        """From a folder that is left out, take only what `paths` names."""
        for name in sorted(each for each in self.selection.names if each.startswith(f"{folder}/")):
            if os.path.lexists(path := self.root / name):
                self._sort(path, name, _Rules(None, is_named=True))

    def _reason_to_leave(self, path: Path, name: str, rules: _Rules) -> Reason | None:
        if rules.is_named:
            return None
        listing = rules.listing
        listed_as = listing.name_of(path) if listing else ""
        is_tracked = listing is not None and listed_as in listing.tracked
        # A project may track files that are called like a build's, but CMake's cache is good in one place only.
        if (not is_tracked or path.name == "CMakeCache.txt") and is_build_output(name, path):
            return Reason.PRODUCT
        if self._is_untrusted and not is_tracked and _may_be_private(path, listing):
            return Reason.PRIVATE
        if not listing:
            return None
        if path.is_dir() and not path.is_symlink():
            return Reason.IGNORED if listed_as in listing.ignored_folders else None
        if listed_as in listing.kept:
            return None
        # A wildcard or `__has_include` would miss one in silence.
        if name.endswith((*SOURCES, *HEADERS)):
            self.ignored_sources.add(name)
            return None
        return None if _SETTINGS.fullmatch(path.name) else Reason.IGNORED


def _may_be_private(untracked: Path, listing: Listing | None) -> bool:
    """In a repository, all that git does not track. Elsewhere, what is hidden, ignored or named like a secret."""
    if listing and (listing.tracked or (untracked.is_file() and listing.name_of(untracked) not in listing.kept)):
        return True
    return untracked.name.startswith(".") or bool(
        _SECRET.search(untracked.name) and not untracked.name.endswith((*SOURCES, *HEADERS))
    )


def list_folder(folder: Path, activity: Activity) -> Listing:
    if _follows_a_repository(folder, activity):
        listing = _list(Git(folder, activity))
        if listing.kept:
            return listing
    with scratch_folder() as empty:
        git_dir.create(empty)
        return _list(Git(folder, activity, options=[f"--git-dir={empty}", f"--work-tree={folder}"]))


def _follows_a_repository(folder: Path, activity: Activity) -> bool:
    """Whether it lies in a repository that does not ignore the folder itself."""
    reply = Git(folder, activity).run("rev-parse", "--show-prefix")
    if "not a git repository" in reply.stderr:
        return False
    if not reply.checked().strip():
        return True
    command = [*_NO_GLOBAL_EXCLUDES, "check-ignore", "--no-index", "-z", "--stdin"]
    return not Git(folder.parent, activity).run(*command, lines=[f"./{folder.name}"], end="\0").exit.ok


def _list(git: Git) -> Listing:
    def names(*flags: str) -> list[str]:
        return records(git.read(*_NO_GLOBAL_EXCLUDES, "ls-files", "-z", "--exclude-standard", *flags))

    # Inside a submodule that is not initialised, git lists nothing but the folder itself.
    tracked = frozenset(name.rstrip("/") for name in names("--cached")) - {ROOT}
    kept = tracked.union(name.rstrip("/") for name in names("--others")) - {ROOT}
    # git also lists a folder that no rule names, if it holds only ignored files. It then lists those too.
    listed = names("--others", "--ignored", "--directory")
    ignored = {name.rstrip("/") for name in listed if name.endswith("/")}
    ignored -= {parent for name in (*kept, *listed) for parent in parents(name.rstrip("/"))}
    return Listing(git.folder, kept, frozenset(ignored - kept), tracked.union(*map(parents, tracked)))
