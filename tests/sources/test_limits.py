import os

import pytest

from orchestrator.errors import InfrastructureError
from orchestrator.sources.folder.source import snapshot_folder
from orchestrator.sources.git.source import GitSource
from tests.sources.repositories import QUIET, contents, write


def test_a_huge_folder_is_refused_before_it_is_read(tmp_path):
    folder = write(tmp_path / "source", {"a.c": "a", "data/weights": ""})
    os.truncate(folder / "data/weights", 30 * 10**9)
    with pytest.raises(InfrastructureError, match=r"over the limit of 20.0 GB, and 'data' is 30.0 GB"):
        snapshot_folder(folder, (), (), QUIET)
    assert contents(snapshot_folder(folder, ["a.c"], (), QUIET)[0]) == {"a.c": "a"}


def test_a_huge_commit_is_refused_before_it_is_checked_out(repo, monkeypatch, git_calls):
    monkeypatch.setenv("CUDAMATRIX_SOURCE_LIMIT", "5k")
    repo.commit({"a.c": "a", "data/one": "1" * 3000, "data/two": "2" * 3000})
    assert contents(GitSource(str(repo), ["a.c"]).snapshot("main", QUIET)) == {"a.c": "a"}
    git_calls.clear()
    with pytest.raises(InfrastructureError, match=r"'data' is 6.0 kB"):
        GitSource(str(repo)).snapshot("main", QUIET)
    assert not any("checkout-index" in command for command in git_calls)
