"""Which engine is used when the caller names none, and which version of its API."""

import os

import pytest

from orchestrator.errors import InfrastructureError
from orchestrator.runtimes.docker import podman
from orchestrator.runtimes.docker.connection import callers_address
from orchestrator.runtimes.docker.engine import Engine, api_version


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """An ordinary user's machine with no engine. Returns a function that puts files in it."""
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    for name in ("HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(podman, "_DOCKER_SOCKET", tmp_path / "docker.sock")
    monkeypatch.setattr(podman, "_SYSTEMD_FOLDER", tmp_path / "systemd")

    def put(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch(0o755)

    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return put


@pytest.mark.parametrize(
    "files, is_podman",
    [
        ((), False),
        (("bin/podman",), True),
        (("podman/podman.sock",), True),
        (("podman/podman.sock", "bin/dockerd"), True),
        (("bin/podman", "bin/dockerd"), False),
        (("podman/podman.sock", "bin/podman", "docker.sock"), False),
    ],
)
def test_podman_is_used_only_where_docker_cannot_be(machine, tmp_path, files, is_podman):
    machine(*files)
    assert (callers_address().url == f"unix://{tmp_path}/podman/podman.sock") == is_podman


def test_an_engine_that_is_named_comes_first(machine, tmp_path, monkeypatch):
    machine("bin/podman", "podman/podman.sock")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/named")
    assert callers_address().url == f"unix://{tmp_path}/named"


@pytest.mark.parametrize(
    "files, command", [(["systemd"], "systemctl --user enable --now podman.socket"), ([], "podman system service")]
)
def test_the_command_that_starts_the_service_is_named(machine, files, command):
    machine("bin/podman", *files)
    with pytest.raises(InfrastructureError, match=command):
        Engine()


@pytest.mark.parametrize(
    "oldest, newest, chosen",
    [("1.12", "1.41", "1.41"), ("1.40", "1.56", "1.51"), ("1.60", "1.70", "1.60"), ("1.24", "1.100", "1.51")],
)
def test_a_newer_api_than_we_know_is_used_only_if_it_must_be(oldest, newest, chosen):
    assert api_version({"MinAPIVersion": oldest, "ApiVersion": newest}) == chosen
