import subprocess
import sys
import threading
from pathlib import Path

import pytest

from orchestrator.errors import Category, InfrastructureError, Interrupted
from orchestrator.sources.git.source import GitSource
from orchestrator.support.activity import Activity
from tests.sources.repositories import QUIET, contents, git, unpack, write
from tests.sources.server import PASSWORD


def failure(url, ref="main"):
    with pytest.raises(InfrastructureError) as caught:
        GitSource(url).resolve(ref, QUIET)
    return caught.value


def test_the_password_goes_nowhere(repo, server, home, tmp_path, git_calls):
    repo.commit({"a": "1"})
    write(home, {".gitconfig": "[credential]\nhelper=store"})
    shown = []
    taken = GitSource(server.url()).snapshot("HEAD", Activity(write=shown.append, progress=shown.append))
    assert git(unpack(taken, tmp_path), "remote", "get-url", "origin") == server.url(password=None)
    assert any("objects" in text for text in shown)
    assert "sesame" not in repr([shown, git_calls])
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]


def test_the_callers_credential_helper_is_used(repo, server, home):
    commit = repo.commit({"a": "1"})
    write(home, {".gitconfig": "[credential]\nhelper=store", ".git-credentials": server.url("") + "\n"})
    assert GitSource(server.url(password=None)).resolve("main", QUIET) == commit


@pytest.mark.parametrize(("name", "password"), [("project", "wrong-sesame"), ("project", None), ("absent", PASSWORD)])
def test_a_refusal_is_not_retried(repo, server, git_calls, name, password):
    repo.commit({"a": "1"})
    error = failure(server.url(name, password))
    assert (error.category, error.transient, len(git_calls)) == (Category.DEPENDENCY, False, 1)
    assert "sesame" not in str(error)


def test_a_malformed_url_is_not_repeated(server):
    error = failure(server.url().replace("%2F", "/"))
    assert "percent-encode" in str(error) and "sesame" not in str(error)


def test_an_outage_is_retried(repo, server):
    commit = repo.commit({"a": "1"})
    server.outages = 2
    assert GitSource(server.url()).resolve("main", QUIET) == commit


def test_offline_a_known_hash_works_and_a_branch_does_not(repo, server):
    commit = repo.commit({"a": "1"})
    GitSource(server.url()).resolve("main", QUIET)
    server.outages, server.requests = 100, 0
    source = GitSource(server.url())
    for ref in ("main", "other"):
        with pytest.raises(InfrastructureError) as caught:
            source.resolve(ref, QUIET)
        assert (caught.value.category, caught.value.transient) == (Category.NETWORK, True)
    assert contents(GitSource(server.url(password="changed")).snapshot(commit, QUIET)) == {"a": "1"}
    assert server.requests == 3


def test_a_stalled_fetch_ends(server, monkeypatch):
    monkeypatch.setenv("GIT_HTTP_LOW_SPEED_TIME", "1")
    monkeypatch.setattr("orchestrator.support.retries.ATTEMPTS", 1)
    server.stalled = True
    error = failure(server.url())
    assert (error.category, error.transient) == (Category.NETWORK, True)


def test_a_cancelled_fetch_does_not_spoil_the_next(repo, server, tmp_path):
    commit = repo.commit({"a": "1"})
    server.stalled = True
    activity = Activity()
    threading.Timer(0.5, activity.cancellation.cancel).start()
    with pytest.raises(Interrupted):
        GitSource(server.url()).resolve("main", activity)
    (mirror,) = (tmp_path / "cache/sources/mirrors").iterdir()
    (mirror / "refs/heads/main.lock").touch()
    server.stalled = False
    assert GitSource(server.url()).resolve("main", QUIET) == commit


def test_refs_follow_the_server(repo, server):
    first, second = repo.commit({"a": "1"}), repo.commit({"a": "2"})
    repo.git("branch", "topic")
    repo.git("tag", "v1")
    repo.git("update-ref", "refs/pull/1/head", second)
    source = GitSource(server.url())
    assert {source.resolve(ref, QUIET) for ref in ("HEAD", "topic", "v1", "refs/pull/1/head")} == {second}
    repo.git("reset", "--hard", first)
    repo.git("tag", "--force", "v1")
    repo.git("branch", "-D", "topic")
    repo.git("update-ref", "-d", "refs/pull/1/head")
    repo.git("checkout", "-b", "topic/new")
    default = repo.commit({"a": "3"})
    source = GitSource(server.url())
    assert [source.resolve(ref, QUIET) for ref in ("main", "v1", "HEAD", second)] == [first, first, default, second]
    for ref in ("topic", "refs/pull/1/head"):
        assert "Unknown git ref" in str(failure(server.url(), ref))


@pytest.mark.parametrize("pattern", ["objects/pack/*.pack", "objects/pack/*.idx", "HEAD", "config", "refs/heads/main"])
@pytest.mark.parametrize("by_hash", [False, True])
@pytest.mark.slow
def test_a_damaged_mirror_is_fetched_again(repo, server, tmp_path, pattern, by_hash):
    commit = repo.commit({"a": "1"})
    GitSource(server.url()).resolve("main", QUIET)
    (path,) = (tmp_path / "cache/sources/mirrors").glob(f"*/{pattern}")
    path.unlink()
    path.write_text("? damaged")
    assert contents(GitSource(server.url()).snapshot(commit if by_hash else "main", QUIET)) == {"a": "1"}


def test_processes_share_a_mirror(repo, server):
    repo.commit({"a": "1"})
    script = (
        "import sys; from orchestrator.sources.git.source import GitSource, Activity;"
        "print(GitSource(sys.argv[1]).snapshot('main', Activity()).archive)"
    )
    command = [sys.executable, "-c", script, server.url()]
    children = [subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) for _ in range(4)]
    archives = {child.communicate()[0].decode().strip() for child in children}
    assert archives == {str(GitSource(server.url()).snapshot("main", QUIET).archive)}


def test_a_url_is_never_an_option(tmp_path):
    error = failure(f"--upload-pack=x:y; touch {tmp_path}/ran")
    assert error.category is Category.DEPENDENCY
    assert not (tmp_path / "ran").exists()
