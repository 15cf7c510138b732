import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.errors import Category, InfrastructureError
from orchestrator.sources.git.source import GitSource
from tests.sources.repositories import QUIET, Repo, contents, git, members, unpack, write


def snapshot(location, ref="HEAD", paths=()):
    return GitSource(str(location), paths).snapshot(ref, QUIET)


@pytest.fixture(params=["path", "url"])
def location(request, repo):
    return str(repo) if request.param == "path" else request.getfixturevalue("server").url()


def test_refs(repo, location):
    first, second, third = (repo.commit({"a": text}) for text in "123")
    repo.git("tag", "-a", "v1", "-m", "One", first)
    repo.git("branch", "topic/x", second)
    repo.git("checkout", "--detach")
    proposed = repo.commit({"a": "4"})
    repo.git("update-ref", "refs/pull/1/head", proposed)
    repo.git("checkout", "main")
    expected = {
        proposed[:9]: proposed,
        "refs/pull/1/head": proposed,
        "pull/1/head~1": third,
        "HEAD": third,
        "@": third,
        "main~2": first,
        "HEAD^": second,
        "v1": first,
        "v1^{}": first,
        "topic/x": second,
        first.upper(): first,
    }
    source = GitSource(location)
    assert {ref: source.resolve(ref, QUIET) for ref in expected} == expected


@pytest.mark.parametrize("ref", ["nope", "main~9", "--all", "", "main\nmain", "main:a", "*", "^main", "f" * 40])
def test_an_unknown_ref(repo, location, ref):
    repo.commit({"a": ""})
    with pytest.raises(InfrastructureError, match="Unknown git ref") as caught:
        GitSource(location).resolve(ref, QUIET)
    assert not caught.value.transient


def test_a_run_sees_one_commit(repo, location):
    first, second = repo.commit({"a": "1"}), repo.commit({"a": "2"})
    source = GitSource(location)
    source.resolve("main", QUIET)
    third = repo.commit({"a": "3"})
    assert GitSource(location).resolve("main", QUIET) == third
    assert (source.snapshot("main", QUIET).commit, source.resolve("main~1", QUIET)) == (second, first)


def test_the_snapshot_is_a_clean_detached_checkout(repo, location, tmp_path):
    repo.commit({"a": "1\n"})
    repo.git("tag", "-a", "v1", "-m", "One")
    (repo.path / "link").symlink_to("a")
    write(repo.path, {"run": ""}).joinpath("run").chmod(0o755)
    repo.git("add", ".")
    commit = repo.commit(
        {os.fsdecode(b"odd \xff"): "", ".gitattributes": "*.bat eol=crlf\na export-ignore", "x.bat": "\n"}
    )
    later = repo.commit({"a": "3\n"})
    repo.git("tag", "v2")
    taken = snapshot(location, "main~1")
    folder = unpack(taken, tmp_path)
    assert git(folder, "diff-index", "HEAD") == git(folder, "status", "--porcelain") == git(folder, "fsck") == ""
    assert git(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").split() == [commit, "HEAD"]
    assert git(folder, "describe", "--dirty") == f"v1-1-g{commit[:7]}"
    assert git(folder, "tag") == "v1"
    assert later not in git(folder, "cat-file", "--batch-all-objects", "--batch-check")
    assert (contents(taken)["a"], contents(taken)["x.bat"], members(taken)["run"].mode) == ("1\n", "\r\n", 0o755)
    assert os.fsencode(tmp_path) not in taken.archive.read_bytes()


def test_the_digest_covers_reachable_tags_only(repo, location):
    first = repo.commit({"a": "1"})
    before = snapshot(location, "main")
    repo.commit({"a": "2"})
    repo.git("tag", "later")
    assert snapshot(location, "main~1") == before
    repo.git("tag", "v1", first)
    assert snapshot(location, "main~1").digest != before.digest


def test_the_callers_settings_change_nothing(repo, location, home, tmp_path, monkeypatch):
    repo.commit({"a.txt": "line\n"})
    plain = snapshot(location)
    expected = plain.archive.read_bytes()
    shutil.rmtree(tmp_path / "cache")
    settings = f"[core]\nautocrlf=true\nsymlinks=false\nhooksPath={home}/hooks\n[init]\ntemplateDir={home}\n"
    write(home, {".gitconfig": settings, ".config/git/attributes": "* eol=crlf", ".config/git/ignore": "*"})
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        write(home, {f"hooks/{hook}": f"#!/bin/sh\ntouch {home}/ran"}).joinpath("hooks", hook).chmod(0o755)
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "wrong"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'core.autocrlf=true'")
    assert snapshot(location).archive.read_bytes() == expected
    assert not (home / "ran").exists() and not (tmp_path / "wrong").exists()


def test_a_local_repository_is_only_read(repo):
    def state():
        return {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}

    repo.commit({"a": "committed"})
    write(repo.path, {"a": "edited"})
    before = state()
    assert contents(snapshot(repo)) == {"a": "committed"}
    assert state() == before


def test_shallow_clones_worktrees_and_bare_clones(repo, tmp_path):
    first, second = repo.commit({"a": "1"}), repo.commit({"a": "2"})
    git(tmp_path, "clone", "--depth=1", f"file://{repo}", "shallow")
    git(tmp_path, "clone", "--bare", repo, "bare: copy")
    repo.git("worktree", "add", "--detach", tmp_path / "linked", first)
    shallow = snapshot(tmp_path / "shallow", "origin/main")
    assert git(unpack(shallow, tmp_path), "rev-list", "HEAD") == second
    assert snapshot(f"file://{tmp_path}/shallow") == shallow
    assert shallow.digest != snapshot(repo).digest == snapshot(tmp_path / "bare: copy").digest
    assert contents(snapshot(tmp_path / "linked")) == {"a": "1"}


def test_a_partial_clone_gives_what_it_has(repo, tmp_path):
    repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    repo.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", f"file://{repo}", "partial")
    assert contents(snapshot(tmp_path / "partial")) == {"a": "2"}
    with pytest.raises(InfrastructureError, match="partial clone"):
        snapshot(tmp_path / "partial", "main~1")


def test_a_sha256_repository(tmp_path):
    repo = Repo(tmp_path / "new", "--object-format=sha256")
    commit = repo.commit({"a": "1"})
    folder = unpack(snapshot(repo), tmp_path)
    assert (git(folder, "rev-parse", "HEAD"), git(folder, "diff-index", "HEAD"), git(folder, "fsck")) == (
        commit,
        "",
        "",
    )


def test_paths_share_a_digest_between_commits(repo):
    first = repo.commit({"src/a": "1", "src2": "", "README": "MATRIX_COMMIT"})
    second = repo.commit({"README": ""})
    third = repo.commit({"[new]": "$MATRIX_COMMIT", "n": ""})
    one, two, three = (snapshot(repo, commit, ["src/", "[new]"]) for commit in (first, second, third))
    assert one.digest == two.digest != three.digest
    assert (one.commit, two.commit, list(members(one))) == (first, second, ["src", "src/a"])
    assert set(contents(three)) == {"src/a", "[new]"}
    assert (one.reads_commit, three.reads_commit) == (False, True)
    with pytest.raises(InfrastructureError, match="has none of absent"):
        snapshot(repo, paths=["absent"])


def test_many_cells_cost_few_calls(repo, git_calls):
    commits = [repo.commit({"a": text}) for text in "123"]
    expected = [snapshot(repo, commit) for commit in commits]
    git_calls.clear()
    source = GitSource(str(repo))
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda ref: source.snapshot(ref, QUIET), commits * 334)) == expected * 334
    assert len(git_calls) <= 10
    assert not any("checkout-index" in call for call in git_calls)


@pytest.mark.parametrize("pattern", ["archives/*.tar", "archives/*.json", "commits/*.json"])
@pytest.mark.parametrize("damage", [b"", b"{}", None])
def test_a_damaged_cache_entry_is_made_again(repo, tmp_path, pattern, damage):
    repo.commit({"a": "1"})
    before = snapshot(repo)
    (entry,) = (tmp_path / "cache/sources").glob(pattern)
    entry.unlink()
    if damage is not None:
        entry.write_bytes(damage)
    assert snapshot(repo) == before
    assert contents(before) == {"a": "1"}


def test_the_cache_may_vanish_during_a_run(repo, location, tmp_path):
    repo.commit({"a": "1"})
    source = GitSource(location)
    source.snapshot("main", QUIET)
    repo.commit({"a": "2"})
    shutil.rmtree(tmp_path / "cache")
    assert contents(source.snapshot("main", QUIET)) == {"a": "1"}


@pytest.mark.parametrize("name", ["inner", "absent"])
def test_only_the_top_of_a_repository_is_one(repo, name):
    repo.commit({"inner/a": ""})
    with pytest.raises(InfrastructureError, match="is not a git repository"):
        snapshot(repo.path / name)


def test_git_must_be_installed(repo, monkeypatch):
    monkeypatch.setenv("PATH", str(repo))
    source = GitSource(str(repo))
    with pytest.raises(InfrastructureError, match="Install git") as caught:
        source.resolve("main", QUIET)
    assert caught.value.category is Category.DEPENDENCY
