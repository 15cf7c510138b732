"""Podman, and Docker's containerd image store. Each is started here."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import docker
import pytest

from benchmarks.images import import_image, tiny_root
from orchestrator.cleanup.clean import clean
from orchestrator.runtimes.docker.container import Container
from orchestrator.runtimes.docker.engine import Engine
from orchestrator.runtimes.docker.images import Images
from orchestrator.runtimes.docker.injected_settings import InjectedSettings
from orchestrator.runtimes.docker.uploads import LayerInput
from orchestrator.support.activity import Activity
from tests.helpers import engines
from tests.helpers.project import ROOT, Project

BOTH = pytest.mark.parametrize("url", ["podman", "containerd_store"], indirect=True)
ENGINE_TESTS = (
    "tests/runtimes/test_docker.py",
    "tests/runtimes/test_pulls.py",
    "tests/runtimes/test_registries.py",
    "tests/cleanup/test_clean.py::test_a_layer_stays_for_a_container_or_another_cache",
)


@pytest.fixture
def url(request, monkeypatch):
    with (
        tempfile.TemporaryDirectory(prefix="cm", dir="/tmp") as folder,
        getattr(engines, request.param)(Path(folder)) as url,
    ):
        monkeypatch.setenv("DOCKER_HOST", url)
        yield url


def archive_of(name):
    def write(folder):
        with tarfile.open(folder / "added.tar", "w") as tar:
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        return folder / "added.tar"

    return LayerInput("added.tar", name, write, is_archive=True)


@pytest.mark.parametrize(
    "url",
    [pytest.param("podman", marks=pytest.mark.slow), pytest.param("containerd_store", marks=pytest.mark.torch)],
    indirect=True,
)
def test_layers_of_each_kind_are_made_frozen_and_cleaned(url, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAMATRIX_CACHE", str(tmp_path / "cache"))
    engine, again, activity = Engine(), Engine(), Activity()
    with closing(engine.link), closing(again.link):
        assert (engine.host.architecture, engine.identity) == (os.uname().machine, again.identity)
        images = Images(engine, InjectedSettings(bytes(1024), {}, ""), refresh=False)
        base = images.resolve(import_image(docker.from_env(), tiny_root()), activity)
        added = images.built(base, ["ADD added.tar /"], [archive_of("added")], activity)
        named = images.built(added, ["ENV A=1", "ENV B=2"], [], activity)
        ran = images.after(named, ["/bin/sh", "-c", "cp /added /copied"], {}, activity)
        with Container(engine, ran) as container:
            assert container.run(["cp", "/copied", "/built"], {}, 60, activity).ok
            frozen = container.commit(None)
            assert container.run(["sleep", "600"], {}, 1, activity).timed_out
        with Container(engine, frozen) as container:
            script = "ls /built; echo $A$B; grep -qw $(cat /proc/sys/kernel/hostname) /etc/hosts && echo named"
            assert container.output(script, activity).split() == ["/built", "12", "named"]
        engine.api.remove_image(frozen, noprune=True)

        clean("docker", (), dry_run=False, everyones=False)
        assert [image["Id"] for image in engine.api.images(all=True)] == [base]


@pytest.mark.torch
@BOTH
@pytest.mark.parametrize("tests", ENGINE_TESTS)
def test_the_tests_of_docker_pass(url, tests):
    assert subprocess.run([sys.executable, "-m", "pytest", "-n0", "-q", tests], cwd=ROOT).returncode == 0


@pytest.mark.torch
@BOTH
def test_the_demo_finds_its_bug(url, tmp_path):
    project = Project(tmp_path)
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    result = project.command("demo", "--runtime=docker", "--json")
    assert sorted(result.verdicts) == [("built", None)] * 7 + [("fail", "build")]
