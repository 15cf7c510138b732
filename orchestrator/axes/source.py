"""The `commit` and `release` axes, which choose a version of the source. A bisect asks the source for their values."""

from packaging.utils import canonicalize_version

from orchestrator.axes.base import VerifiedElsewhere


class CommitAxis(VerifiedElsewhere):
    """A ref of a git source."""

    name = "commit"
    description = "Git refs of the source."
    shapes_environment = False
    source_kind = "git"
    verified_by = "sources/git makes the cell's files from this commit, and the result records its hash."


class ReleaseAxis(VerifiedElsewhere):
    """A version of a source on a package index."""

    name = "release"
    description = "Released versions of the source."
    shapes_environment = False
    source_kind = "pypi"
    verified_by = "sources/pypi makes the cell's files from this release's archive, and the result records its version."

    def meaning(self, value: str) -> str:
        return canonicalize_version(value)
