import os

import pytest

from orchestrator.sources.git import command as git
from tests.sources.repositories import Repo
from tests.sources.server import GitServer


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A private cache and git configuration, no proxy, and no wait between retries."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in list(os.environ):
        if name.startswith("GIT_") or name.lower().endswith("_proxy") or name == "XDG_CONFIG_HOME":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("orchestrator.support.activity.Cancellation.sleep", lambda self, seconds: None)
    return folder


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "served" / "project")


@pytest.fixture
def server(tmp_path):
    with GitServer(tmp_path / "served") as running:
        yield running


@pytest.fixture
def git_calls(monkeypatch):
    """The command line of each git process that the package starts."""
    calls, run = [], git.run_process

    def record(command, *arguments, **options):
        calls.append(command)
        return run(command, *arguments, **options)

    monkeypatch.setattr(git, "run_process", record)
    return calls
