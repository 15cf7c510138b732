"""A change that was undone is not the answer. The histories are real git, and a rule stands in for the build."""

from functools import cache
from random import Random

import pytest

from orchestrator.bisection.conditions import Conditions
from orchestrator.bisection.model import Revert, Span
from orchestrator.bisection.reverts import Reverts
from orchestrator.sources.git.source import GitSource
from orchestrator.support.activity import Activity
from tests.bisection.histories import grow, settle
from tests.helpers.project import Project

FINE, BROKEN = "one\ntwo\nthree\nfour\nfive\n", "one\ntwo\nBUG\nfour\nfive\n"


@pytest.fixture
def repo(tmp_path):
    return Project(tmp_path)


def commits_of(repo, changes):
    """A file that counts the commits changes in each."""
    start = len(repo.git("rev-list", "--all").split()) if (repo.folder / "repo/.git").exists() else 0
    return [repo.commit(files | {"n": str(at)}) for at, files in enumerate(changes, start)]


def holds(repo, commit, text):
    names = repo.git("ls-tree", "-r", "--name-only", "-z", commit).split("\0")[:-1]
    return any(text in repo.git("show", f"{commit}:{name}") for name in names)


def search(repo, good, bad, is_bad="BUG"):
    """The answer, and the commits that were run."""
    git, activity, verdicts = GitSource(str(repo.folder / "repo")), Activity(), {}
    lineage = git.commit_range(good, bad, activity)
    span = Span(lineage.good, lineage.bad, lineage.base, lineage.parents)

    def run(commit, _):
        if commit not in verdicts:
            is_other = holds(repo, commit, "OTHER")
            verdicts[commit] = "skip" if is_other else "bad" if holds(repo, commit, is_bad) else "good"
        return verdicts[commit]

    conditions = Conditions(git.fullest_repository(activity), activity)
    return settle(span, run, cache(Reverts(conditions, span.parents)))[0], set(verdicts)


def test_a_change_that_stays_costs_no_more_builds(repo):
    commits = commits_of(repo, [{"a": FINE}, {}, {"a": BROKEN}, {}, {"b": "x"}, {"a": BROKEN + "six\n"}, {}, {}, {}])
    answer, tried = search(repo, commits[0], "main")
    assert (answer.new, answer.undone, answer.vain_revert, len(tried)) == (commits[2], (), None, 5)


@pytest.mark.parametrize(
    "undoing",
    [{"a": FINE}, {"a": f"zero\n{FINE}six\n", "c": "more"}, {"a": FINE.replace("three", "3")}],
    ids=["exactly", "among other changes", "in other words"],
)
def test_the_break_that_is_live_is_named(repo, undoing):
    commits = commits_of(repo, [{"a": FINE}, {"a": BROKEN}, {}, {}, {}, undoing, {}, {"b": "BUG"}, {}])
    answer, _ = search(repo, commits[0], "main")
    assert (answer.verdict, answer.new, [each.new for each in answer.undone]) == ("found", commits[7], [commits[1]])


def test_several_breaks_and_reverts_in_a_row(repo):
    cycles = [step for name in "aab" for step in ({name: BROKEN}, {}, {}, {name: FINE})]
    commits = commits_of(repo, [{"a": FINE, "b": FINE}, *cycles, {"a": BROKEN}, {}])
    answer, _ = search(repo, commits[0], "main")
    assert (answer.verdict, answer.new, bool(answer.undone)) == ("found", commits[13], True)


def test_the_fix_that_is_live_is_named(repo):
    commits = commits_of(repo, [{"a": BROKEN}, {"a": FINE}, {}, {}, {}, {"a": BROKEN}, {}, {"a": FINE}, {}])
    answer, _ = search(repo, "main", commits[0])
    assert (answer.kind, answer.new, answer.undone[0].new) == ("fix", commits[7], commits[1])


def test_a_revert_is_seen_in_a_file_that_was_renamed_or_removed(repo):
    commits = commits_of(repo, [{"a": FINE}, {"a": BROKEN, "new é": "BUG"}, {}, {}, {}])
    repo.git("mv", "a", "moved")
    commits_of(repo, [{}])
    repo.git("rm", "-q", "new é")
    later = commits_of(repo, [{}, {"moved": FINE}, {"b": "BUG"}, {}])
    assert search(repo, commits[0], "main")[0].new == later[2]


def test_lines_that_were_only_reordered_are_seen_to_be_restored(repo):
    swapped = {"a": FINE.replace("two\nthree", "three\ntwo")}
    commits = commits_of(repo, [{"a": FINE}, swapped, {}, {}, {}, {"a": FINE}, {}, swapped, {}])
    assert search(repo, commits[0], "main", "three\ntwo")[0].new == commits[7]


def test_a_revert_that_cannot_be_tested_is_looked_past(repo):
    changes = [{"a": FINE}, {"a": BROKEN}, {}, {}, {}, {"a": FINE, "c": "OTHER"}, {"c": ""}, {"b": "BUG"}, {}]
    commits = commits_of(repo, changes)
    assert search(repo, commits[0], "main")[0].new == commits[7]


def test_a_second_break_that_the_first_one_hid_gives_a_range(repo):
    commits = commits_of(repo, [{"a": FINE}, {"a": BROKEN}, {}, {"b": "a BUG"}, {"a": FINE}, {}])
    answer, _ = search(repo, commits[0], "main")
    assert (answer.verdict, answer.candidates, answer.vain_revert) == ("range", tuple(commits[1:5]), commits[4])


@pytest.mark.parametrize("later", [{"c": "old"}, {"a": FINE, "c": "old", "b": "BUG\n"}], ids=["in part", "moved"])
def test_a_break_that_outlives_an_edit_of_its_lines_is_still_named(repo, later):
    commits = commits_of(repo, [{"a": FINE, "c": "old"}, {"a": BROKEN, "c": "new"}, {}, later, {}])
    answer, _ = search(repo, commits[0], "main")
    assert (answer.verdict, answer.new, answer.vain_revert) == ("found", commits[1], commits[3])


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_revert_that_comes_by_a_merge(repo, is_hidden):
    commits = commits_of(repo, [{"a": FINE}, {"a": BROKEN}, {}, {}, {}])
    repo.git("checkout", "-qb", "mend")
    repo.commit({"a": FINE})
    repo.git("checkout", "-q", "main")
    meanwhile = repo.commit({"c": "a BUG" * is_hidden})
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "mend")
    later = commits_of(repo, [{"b": "BUG"}, {}])
    answer, _ = search(repo, commits[0], "main")
    if is_hidden:
        assert (answer.verdict, meanwhile in answer.candidates) == ("range", True)
    else:
        assert (answer.verdict, answer.new) == ("found", later[0])


def test_no_history_with_merges_gets_the_commit_that_was_reverted():
    found = 0
    for seed in range(400):
        random = Random(seed)
        history = grow(random, random.randint(8, 60), merges=seed % 3)
        tip = history.main[-1]
        inside = sorted(history.after("0") & history.ancestors[tip] - {"0"}, key=int)
        if len(inside) < 3:
            continue
        first, live = random.sample(inside, 2)
        if not (since := sorted(history.after(first) & set(inside) - {first, live}, key=int)):
            continue
        revert = random.choice(since)
        bad = history.after(first) - history.after(revert) | history.after(live)

        def reverts(old, new, _, history=history, first=first, revert=revert):
            has_it = first in history.ancestors[new] - history.ancestors[old]
            return [Revert(revert, True, True)] if has_it and revert in history.after(new) - {new} else []

        answer, _ = settle(history.span("0", tip), lambda value, _, bad=bad: "bad" if value in bad else "good", reverts)
        brings_it = len(history.parents[answer.new]) > 1 and live in history.ancestors[answer.new]
        assert live in answer.candidates or brings_it, seed
        assert answer.candidates != (first,), seed
        found += answer.new == live
    assert found > 150
