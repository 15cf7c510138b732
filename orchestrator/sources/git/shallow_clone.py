"""A shallow or partial clone together with all that its upstream has."""

import os
from collections.abc import Callable
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError, InputError
from orchestrator.sources.git import git_dir
from orchestrator.sources.git.mirror import Mirror
from orchestrator.sources.git.repository import LocalRepository, cut_commits, read_commits
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked
from orchestrator.support.files import remove_tree
from orchestrator.support.hashing import digest
from orchestrator.support.redaction import without_credentials


class CompletedClone(LocalRepository):
    """A git folder in the cache that borrows the objects of the clone and of a mirror, and so changes neither."""

    def __init__(self, clone: LocalRepository, mirror: Mirror, folder: Path) -> None:
        super().__init__(clone.location, clone.origin, folder, folder)
        self._clone = clone
        self._mirror = mirror

    @classmethod
    def of(cls, clone: LocalRepository, mirror_of: Callable[[str], Mirror], activity: Activity) -> "CompletedClone":
        if not (upstream := clone.upstream(activity)):
            raise too_shallow(clone.location, "it has no `origin` to fetch the rest from")
        try:
            mirror = mirror_of(upstream)
            mirror.fetch_history(activity)
        except InfrastructureError as error:
            if error.category is not Category.DEPENDENCY:
                raise
            raise too_shallow(clone.location, "its upstream cannot be read", f"\n{error}") from None
        cuts = cut_commits(clone, activity)
        for parent in sorted(_absent(cuts, clone, mirror, activity)):
            mirror.find(parent, activity)  # on no branch, as when the clone is of a pull request
        cuts |= cut_commits(mirror, activity)
        absent = _absent(cuts, clone, mirror, activity)
        tags = mirror.tags(activity) | clone.tags(activity)
        files = {
            "objects/info/alternates": [str(each.shared_dir / "objects") for each in (mirror, clone)],
            "packed-refs": [f"{target} {name}" for name, target in sorted(tags.items())],
            "shallow": sorted(commit for commit, parents in cuts.items() if absent.intersection(parents)),
        }
        return cls(clone, mirror, _write_folder(files, activity))

    def is_present(self) -> bool:
        return self.git_dir.exists() and self._mirror.git_dir.exists()

    def find(self, ref: str, activity: Activity) -> str | None:
        """A ref that the clone has keeps the clone's meaning."""
        return self._clone.find(ref, activity) or self._mirror.find(ref.removeprefix("origin/"), activity)

    def fetch_commit(self, commit: str, activity: Activity) -> None:
        self._mirror.find(commit, activity)

    def setting(self, key: str, activity: Activity) -> str:
        return self._clone.setting(key, activity)

    def upstream(self, activity: Activity) -> str:
        return self._clone.upstream(activity)


def too_shallow(location: str, reason: str, details: str = "") -> InputError:
    return InputError(
        f"{without_credentials(location)} lacks history that is needed, and {reason}. "
        f"Run `git fetch --unshallow` there, from a remote that has it all, or use a full clone.{details}"
    )


def _absent(cuts: dict[str, tuple[str, ...]], clone: LocalRepository, mirror: Mirror, activity: Activity) -> set[str]:
    hidden = {parent for parents in cuts.values() for parent in parents}
    return hidden.difference(read_commits(clone, hidden, activity), read_commits(mirror, hidden, activity))


def _write_folder(files: dict[str, list[str]], activity: Activity) -> Path:
    """Named for what it holds, so that it never changes under another process."""
    contents = {name: os.fsencode("\n".join(lines) + "\n") for name, lines in files.items() if lines}
    key = digest({name: content.hex() for name, content in contents.items()})[:32]
    folder = cache_folder("sources", "completed") / key
    with locked(f"completed clone {key}", activity):
        whole = (folder / "HEAD").exists() and all(
            (folder / name).exists() and (folder / name).read_bytes() == content for name, content in contents.items()
        )
        if not whole:
            remove_tree(folder)
            git_dir.create(folder, bare=True)
            for name, content in contents.items():
                (folder / name).write_bytes(content)
    return folder
