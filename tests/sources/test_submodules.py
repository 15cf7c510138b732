import os
import shutil

import pytest

from orchestrator.errors import InfrastructureError
from orchestrator.sources.git.source import GitSource
from orchestrator.support.urls import resolve_url
from tests.sources.repositories import QUIET, Repo, contents, git, members, unpack


def snapshot(location, paths=()):
    return GitSource(str(location), paths).snapshot("HEAD", QUIET)


def code(taken):
    return {name: text for name, text in contents(taken).items() if not name.endswith(".gitmodules")}


EVERY_FILE = {"top": "t", "third/lib/include/lib.h": "l", "third/lib/docs": "d", "third/lib/inner/deep.h": "deep"}


@pytest.fixture
def library(repo):
    inner, library = Repo(repo.path.with_name("inner")), Repo(repo.path.with_name("library"))
    library.commit({"include/lib.h": "l", "docs": "d"})
    pinned = library.link("inner", inner.commit({"deep.h": "deep"}), "../inner")
    library.git("tag", "v3")
    library.commit({"docs": "newer"})
    repo.commit({"top": "t"})
    repo.link("third/lib", pinned, "../library")
    return library


@pytest.mark.parametrize("kind", ["path", "file", "http"])
@pytest.mark.slow
def test_submodules_are_checked_out_recursively(repo, library, server, tmp_path, kind):
    taken = snapshot({"path": repo, "file": f"file://{repo}", "http": server.url()}[kind])
    assert code(taken) == EVERY_FILE
    assert b"sesame" not in taken.archive.read_bytes() and os.fsencode(tmp_path) not in taken.archive.read_bytes()
    shutil.rmtree(tmp_path / "served")
    folder = unpack(taken, tmp_path)
    assert "-" not in [line[0] for line in git(folder, "submodule", "status", "--recursive").splitlines()]
    assert git(folder, "submodule", "update", "--init", "--recursive") == git(folder, "status", "--porcelain") == ""
    assert git(folder / "third/lib", "describe", "--tags") == "v3"


def test_an_initialised_submodule_needs_no_origin(repo, library, tmp_path):
    git(tmp_path, "clone", "--recursive", repo, "clone")
    shutil.rmtree(tmp_path / "served")
    assert code(snapshot(tmp_path / "clone")) == EVERY_FILE


def test_a_relative_url_follows_the_origin_of_a_clone(repo, library, server, tmp_path):
    git(tmp_path, "clone", server.url(), "clone")
    assert code(snapshot(tmp_path / "clone")) == EVERY_FILE


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["third/lib/include", "third/lib/absent"], ["third/lib/include/lib.h"]),
        (["third/lib/inner/deep.h"], ["third/lib/inner/deep.h"]),
        (["third"], [name for name in EVERY_FILE if name != "top"]),
    ],
)
def test_paths_reach_into_submodules(repo, library, paths, expected):
    taken = snapshot(repo, paths)
    assert set(code(taken)) == set(expected)
    assert not [name for name in members(taken) if ".git" in name.split("/")]


def test_a_submodule_is_needed_only_if_it_is_selected(repo):
    repo.commit({"top": "t"})
    repo.link("lib", "1" * 40, "../gone")
    assert contents(snapshot(repo, ["top"])) == {"top": "t"}
    with pytest.raises(InfrastructureError, match="Submodule 'lib' needs commit 1111"):
        snapshot(repo)


def test_undeclared_and_disabled_submodules_are_empty(repo):
    repo.link("stray", "1" * 40)
    repo.git("config", "--file=.gitmodules", "submodule.off.update", "none")
    repo.link("off", "2" * 40, "../gone")
    found = members(snapshot(repo))
    assert [name for name in found if not name.startswith(".git")] == ["off", "stray"]
    assert found["stray"].isdir()


@pytest.mark.parametrize("form", ["{}", "file://{}", "ext::git %s {}"])
def test_a_remote_repository_cannot_reach_this_machine(repo, server, tmp_path, form):
    private = Repo(tmp_path / "private")
    repo.link("lib", private.commit({"secret": ""}), form.format(private))
    with pytest.raises(InfrastructureError, match="not allowed"):
        snapshot(server.url())


@pytest.mark.parametrize(
    ("url", "parent", "expected"),
    [
        ("../b.git", "https://u:p@host/org/a.git/", "https://u:p@host/org/b.git"),
        ("./b", "ssh://host/a", "ssh://host/a/b"),
        ("../../../../other/b", "https://host/a", "https://host/other/b"),
        ("../../team/b", "git@host:org/a", "git@host:team/b"),
        ("../b", "host:/srv/a", "host:/srv/b"),
        ("../b", "/srv/a", "/srv/b"),
        ("https://other/b", "https://u:p@host/a", "https://other/b"),
    ],
)
def test_relative_urls(url, parent, expected):
    assert resolve_url(url, parent) == expected
