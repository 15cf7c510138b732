import os
import shutil

import pytest

from orchestrator.errors import Category, InfrastructureError, InputError
from orchestrator.sources.git.history import CommitNote, CommitRange
from orchestrator.sources.git.source import GitSource
from tests.sources.repositories import QUIET, contents, git, unpack, write


@pytest.fixture(params=["path", "url"])
def source(request, repo):
    return GitSource(str(repo) if request.param == "path" else request.getfixturevalue("server").url())


@pytest.fixture
def line(repo):
    commits = [repo.commit({"a": str(number)}) for number in range(6)]
    repo.git("tag", "-a", "v1", "-m", "One", commits[1])
    return commits


def clone(origin, folder, *options):
    git(folder.parent, "clone", *options, origin if "://" in str(origin) else f"file://{origin}", folder)
    return folder


def lineage(location, good, bad="HEAD"):
    return GitSource(str(location)).commit_range(good, bad, QUIET)


def chain(commits):
    parents = {commit: (commits[index],) for index, commit in enumerate(commits[1:])}
    return CommitRange(commits[0], commits[-1], commits[0], parents)


def every_byte(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_merges_and_ends_that_are_not_ancestors(repo, source):
    root, fork, good = (repo.commit({"a": text}) for text in "123")
    repo.git("checkout", "-b", "side", fork)
    side = repo.commit({"b": "1"})
    repo.git("checkout", "main")
    repo.git("merge", "side", "-m", "Merge it")
    merge = repo.git("rev-parse", "HEAD")
    span = {merge: (good, side), side: (fork,)}
    assert source.commit_range("main~1", "main", QUIET) == CommitRange(good, merge, good, span)
    assert source.commit_range("main", good, QUIET) == CommitRange(merge, good, good, span)
    assert source.commit_range(good, "side", QUIET) == CommitRange(good, side, fork, {good: (fork,), side: (fork,)})
    assert source.describe(merge, QUIET).files == ("b",)
    assert source.describe(merge, QUIET, against=side).files == source.describe(root, QUIET).files == ("a",)


def test_ends_that_make_no_span(repo, line, source):
    repo.git("checkout", "--orphan", "other")
    repo.commit({"b": "1"})
    for good, message in {"nope": "Unknown git ref", line[-1]: "same commit", "other": "no ancestor"}.items():
        with pytest.raises(InputError, match=message):
            source.commit_range(good, "main", QUIET)


def test_settings_and_odd_text_change_nothing(repo, line, home, git_calls):
    write(repo.path, dict.fromkeys(("é", "new\nline", os.fsdecode(b"\xff")), ""))
    repo.git("add", ".")
    repo.git("commit", "-m", "Odd")
    head = f"tree {repo.git('rev-parse', 'HEAD^{tree}')}\nparent {line[-1]}\n".encode()
    head += b"author Ren\xe9 <r@example.invalid> 86400 -0130\ncommitter C <c@example.invalid> 86400 +0000\n"
    commits = []
    for index, encoding in enumerate((b"", b"encoding ISO-8859-1\n")):
        (home / "commit").write_bytes(head + encoding + b"\nCaf\xe9\n\x1b[0m\n\nBody\n")
        commits.append(repo.git("hash-object", "-w", "-t", "commit", home / "commit"))
        repo.git("branch", f"odd{index}", commits[-1])
    repo.git("replace", "--graft", line[4], line[0])
    write(repo.path, {".git/info/grafts": f"{line[5]} {line[0]}\n"})
    settings = (
        "[log]\nshowSignature\n[diff]\norderFile=/none\n[i18n]\nlogOutputEncoding=UTF-16\n[core]\nuseReplaceRefs\n"
    )
    write(home, {".gitconfig": settings})
    source = GitSource(str(repo))
    assert source.commit_range("odd0~5", "odd0", QUIET) == chain([*line[1:], commits[0]])
    assert source.describe("odd0", QUIET) == CommitNote(
        r"Caf\xe9 \x1b[0m", r"Ren\xe9", "1970-01-01T22:30:00-01:30", (r"new\nline", "é", r"\xff")
    )
    git_calls.clear()
    assert source.subjects([commits[1], line[0]], QUIET) == {commits[1]: r"Café \x1b[0m", line[0]: "A change"}
    assert len(git_calls) == 1


@pytest.mark.parametrize("good", ["v1", "HEAD~5", "hash"])
@pytest.mark.parametrize("options", [["--depth=2"], ["--depth=1", "--origin=theirs"], ["--filter=blob:none"]])
@pytest.mark.slow
def test_a_clone_is_completed_and_not_changed(repo, line, tmp_path, good, options):
    repo.git("config", "uploadpack.allowFilter", "true")
    folder = clone(repo, tmp_path / "clone", *options)
    git(write(folder, {"a": "mine"}), "commit", "-am", "Unpushed")
    mine = git(folder, "rev-parse", "HEAD")
    repo.commit({"a": "pushed since"})
    before = every_byte(folder)
    source = GitSource(str(folder))
    assert source.commit_range(line[1] if good == "hash" else good, "main", QUIET) == chain([*line[1:], mine])
    assert contents(source.snapshot(mine, QUIET)) == {"a": "mine"}
    old = source.snapshot(line[2], QUIET)
    assert contents(old) == {"a": "2"}
    assert git(unpack(old, tmp_path), "describe").startswith("v1-1-")
    assert source.describe(line[2], QUIET).files == ("a",)
    assert source.subjects([line[1], mine], QUIET) == {line[1]: "A change", mine: "Unpushed"}
    assert source.snapshot(mine, QUIET).digest == GitSource(str(folder)).snapshot(mine, QUIET).digest
    assert every_byte(folder) == before


def test_only_a_span_past_the_cut_needs_the_network(line, server, tmp_path):
    folder = clone(server.url(), tmp_path / "clone", "--depth=3")
    server.outages = 100
    assert lineage(folder, "HEAD~2") == chain(line[3:])
    with pytest.raises(InfrastructureError) as caught:
        lineage(folder, "HEAD~3")
    assert caught.value.category is Category.NETWORK


def test_a_cut_that_hides_an_ancestor_of_the_base(repo, line, tmp_path):
    """The clone has `line[1]` through the merge alone, and cannot see that the good end has it too."""
    repo.git("checkout", "-b", "side", line[1])
    side = repo.commit({"b": "1"})
    tree = repo.git("rev-parse", "main^{tree}")
    good = repo.git("commit-tree", tree, "-p", line[5], "-p", line[0], "-m", "Good")
    bad = repo.git("commit-tree", tree, "-p", good, "-p", side, "-m", "Bad")
    repo.git("branch", "--force", "main", bad)
    folder = clone(repo, tmp_path / "clone", "--depth=5", "--branch=main")
    assert lineage(folder, good).parents == {bad: (good, side), side: (line[1],)}


def test_a_clone_of_a_pull_request(repo, line, tmp_path):
    repo.git("update-ref", "refs/pull/1/head", line[5])
    repo.git("reset", "--hard", line[2])
    folder = clone(repo, tmp_path / "clone", "--depth=1")
    git(folder, "fetch", "--depth=1", "origin", "refs/pull/1/head:proposed")
    assert lineage(folder, "main", "proposed") == chain(line[2:])


@pytest.mark.parametrize("fault", ["no remote", "gone"])
def test_no_usable_upstream(repo, line, tmp_path, fault):
    folder = clone(repo, tmp_path / "clone", "--depth=1")
    git(folder, "fetch", "--depth=1", "origin", "tag", "v1")
    if fault == "gone":
        shutil.rmtree(repo.path)
    else:
        git(folder, "remote", "remove", "origin")
    for good in ("v1", "HEAD~2"):
        with pytest.raises(InputError, match="git fetch --unshallow"):
            lineage(folder, good)


def test_a_shallow_remote_and_its_remedy(repo, line, tmp_path):
    remote = clone(repo, tmp_path / "remote", "--depth=2")
    git(remote, "fetch", "--depth=1", "origin", "tag", "v1")
    locations = (clone(remote, tmp_path / "clone", "--depth=1"), f"file://{remote}")
    for location in locations:
        for good in ("v1", "HEAD~4"):
            with pytest.raises(InputError, match="git fetch --unshallow"):
                lineage(location, good)
    git(remote, "fetch", "--unshallow")
    for location in locations:
        assert lineage(location, "v1") == chain(line[1:])
