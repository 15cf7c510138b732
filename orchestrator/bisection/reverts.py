"""Finds the later commits that may undo a change, by their lines and not by their subjects. Only a run can tell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from posixpath import basename

from orchestrator.bisection import search
from orchestrator.bisection.conditions import Conditions
from orchestrator.bisection.model import Revert
from orchestrator.sources.git.history import Edit, read_blobs, read_edits

# Each commit that is suggested may cost a build.
_MAX_RESTORING = 5
_MAX_REWRITING = 2
_FILES_AT_ONCE = 50


@dataclass(frozen=True)
class _Diff:
    """The lines that an edit added and removed. Where it only moved or indented them, pairs of lines tell."""

    edit: Edit
    added: frozenset[bytes]
    removed: frozenset[bytes]


@dataclass
class _Overlap:
    """How one later commit meets the change."""

    lines: int = 0  # those that it puts back or takes out
    restores: bool = False
    may_matter: bool = False
    leaves_nothing: bool = False


class Reverts:
    """The search's `FindReverts`, on a git history."""

    def __init__(self, conditions: Conditions, parents: search.Parents) -> None:
        self._conditions, self._parents = conditions, parents
        self._repository, self._activity = conditions.repository, conditions.activity
        self._failing_name = conditions.failing_name

    def __call__(self, old: str, new: str, tip: str) -> list[Revert]:
        """The commits up to `tip` that may undo the change from `old` to `new`, the likeliest first."""
        later = search.descendants(self._parents, new, tip)
        if not later:
            return []
        having = {new, *later}
        pairs = [(commit, parent) for commit in later for parent in self._parents[commit] if parent in having]
        change = read_edits(self._repository, [(new, old)], self._activity)
        edits = read_edits(self._repository, pairs, self._activity)
        overlaps = self._overlaps(change, edits)
        # A merge repeats what its branch did. Of equals, the newest clears the most.
        ranked = list(reversed(overlaps))
        ranked.sort(key=lambda commit: (len(self._parents[commit]) > 1, -overlaps[commit].lines))
        restoring = [commit for commit in ranked if overlaps[commit].restores]
        restoring.sort(key=lambda commit: not overlaps[commit].leaves_nothing)
        rewriting = [commit for commit in ranked if overlaps[commit].may_matter and commit not in restoring]
        restoring = restoring[:_MAX_RESTORING]
        stretches = self._conditions.stretches(search.main_line(self._parents, new, tip))
        return [
            *(Revert(commit, True, overlaps[commit].leaves_nothing) for commit in restoring),
            *(Revert(commit, False, False) for commit in rewriting[:_MAX_REWRITING]),
            *(Revert(stretch[-1], False, False, tuple(stretch)) for stretch in reversed(stretches)),
        ]

    def _overlaps(self, change: Sequence[Edit], later: Sequence[Edit]) -> dict[str, _Overlap]:
        """The overlap of each commit that edits the change's lines, oldest first."""
        own = {diff.edit: diff for diff in self._diffs(change)}
        origins = _origins(change, later)
        edit_counts = Counter(origins.values())
        commits = len({edit.commit for edit in later})
        # What is still in force of each file's change: the lines that it added, or else the lack of those it removed.
        standing = {edit: set(diff.added or diff.removed or {b""}) for edit, diff in own.items()}
        overlaps: dict[str, _Overlap] = defaultdict(_Overlap)
        for diff in self._diffs(list(origins)):
            original = own[origins[diff.edit]]
            put_back, taken_out = diff.added & original.removed, diff.removed & original.added
            is_exact = diff.edit.after == original.edit.before or _is_gone_again(original.edit, diff.edit)
            if not (is_exact or put_back or taken_out):
                continue
            standing[original.edit] -= standing[original.edit] if is_exact else put_back | taken_out
            overlap = overlaps[diff.edit.commit]
            overlap.lines += len(put_back) + len(taken_out) + is_exact
            overlap.restores |= is_exact or bool(put_back) or len(diff.added) < len(diff.removed)
            overlap.leaves_nothing = not any(standing.values())
            # A file that every commit edits, such as a version's, says nothing by being edited again.
            is_routine = edit_counts[original.edit] >= commits
            has_error = basename(diff.edit.before.path) == self._failing_name
            overlap.may_matter |= has_error or (not is_routine and (overlap.leaves_nothing or not self._failing_name))
        self._account_for_moves(overlaps, later, {line for diff in own.values() for line in diff.added})
        return overlaps

    def _account_for_moves(self, overlaps: dict[str, _Overlap], later: Sequence[Edit], lines: set[bytes]) -> None:
        """Take back `leaves_nothing` where a commit only took the lines to another file."""
        emptying = {commit for commit, overlap in overlaps.items() if overlap.leaves_nothing and overlap.restores}
        for diff in self._diffs([edit for edit in later if edit.commit in emptying]):
            if diff.added & lines:
                overlaps[diff.edit.commit].leaves_nothing = False

    def _diffs(self, edits: Sequence[Edit]) -> Iterator[_Diff]:
        for start in range(0, len(edits), _FILES_AT_ONCE):
            some = edits[start : start + _FILES_AT_ONCE]
            blobs = [entry.blob for edit in some for entry in (edit.before, edit.after)]
            contents = read_blobs(self._repository, blobs, self._activity)
            for edit in some:
                yield _diff(edit, contents[edit.before.blob], contents[edit.after.blob])


def _origins(change: Sequence[Edit], later: Sequence[Edit]) -> dict[Edit, Edit]:
    """For each later edit of a changed file, under whatever name it has by then, the change's edit of that file."""
    by_path = {entry.path: edit for edit in change for entry in (edit.before, edit.after)}
    origins = {}
    for edit in later:
        if origin := by_path.get(edit.before.path) or by_path.get(edit.after.path):
            origins[edit] = by_path[edit.after.path] = origin
    return origins


def _diff(edit: Edit, before: bytes, after: bytes) -> _Diff:
    old, new = (Counter(filter(None, map(bytes.strip, text.splitlines()))) for text in (before, after))
    if old == new:
        old, new = (Counter(map(b"\n".join, pairwise([b"", *text.splitlines()]))) for text in (before, after))
    return _Diff(edit, frozenset(new - old), frozenset(old - new))


def _is_gone_again(original: Edit, later: Edit) -> bool:
    return not original.before.blob.strip("0") and not later.after.blob.strip("0")
