import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

import pytest

from benchmarks.images import import_image, tiny_root
from orchestrator.runtimes.docker import volumes
from orchestrator.support.activity import Activity
from orchestrator.support.cache import cache_folder, locked
from orchestrator.support.files import replacing
from tests.helpers.needs import require, require_programs
from tests.helpers.project import Project

pytest_plugins = ["tests.tiers"]


def pytest_addoption(parser):
    parser.addoption("--torch", action="store_true", help="also run the tests that download gigabytes or take minutes")


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and not item.config.getoption("--torch"):
        pytest.skip("torch-sized; give --torch to run it")


def remove_cache(folder):
    import docker

    for volume in (volumes.ccache_mount(), volumes.pip_mount()):
        with suppress(docker.errors.DockerException):
            docker.from_env().api.remove_volume(volume["Source"])
    shutil.rmtree(folder, ignore_errors=True)


def pytest_configure(config):
    """One cache for all tests and workers, so that toolchains are downloaded once. CUDAMATRIX_TEST_CACHE keeps it."""
    # A shell makes its background jobs ignore Ctrl-C, and the programs that the tests interrupt would inherit that.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the command is started many hundreds of times
    if "CUDAMATRIX_TEST_CACHE" not in os.environ:
        os.environ["CUDAMATRIX_TEST_CACHE"] = folder = tempfile.mkdtemp(prefix="cudamatrix-tests-")
        config.add_cleanup(lambda: remove_cache(folder))
    os.environ["CUDAMATRIX_CACHE"] = os.environ["CUDAMATRIX_TEST_CACHE"]


@pytest.fixture(scope="session")
def engine():
    import docker

    try:
        client = docker.from_env(timeout=600)
    except docker.errors.DockerException:
        require(False, "no Docker engine answers")
    require(sys.platform == "linux", "test images are made from a Linux host's programs")
    return client


@pytest.fixture(scope="session")
def make_image(engine):
    import docker

    made = []

    def make(archive, *changes):
        made.append(import_image(engine, archive, *changes))
        return made[-1]

    yield make
    bases = {engine.api.inspect_image(name)["RootFS"]["Layers"][0] for name in made}
    for image in engine.api.images():
        for tag in image["RepoTags"] or ():
            with suppress(docker.errors.APIError):
                is_layer = tag.startswith("cudamatrix/layer:")
                if tag in made or (is_layer and engine.api.inspect_image(tag)["RootFS"]["Layers"][0] in bases):
                    engine.api.remove_image(tag)


@pytest.fixture(scope="session")
def tiny_image(make_image):
    return make_image(tiny_root("bash"))


@pytest.fixture(scope="session")
def debian_image(make_image):
    require(shutil.which("mmdebstrap") and os.geteuid() == 0, "a Debian base needs mmdebstrap, and root")
    archive = cache_folder("tests") / "debian.tar"
    slim = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")]
    with locked("debian", Activity()):
        if not archive.exists():
            with replacing(archive) as draft:
                command = ["mmdebstrap", "--quiet", "--variant=apt", "--format=tar", *slim, "bookworm", draft]
                subprocess.run(command, check=True)
    return make_image(archive.read_bytes())


@pytest.fixture
def local(tmp_path):
    require(sys.platform == "linux", "the local runtime needs Linux")
    require_programs("cc")  # for the observers
    return Project(tmp_path, "--runtime", "local")


@pytest.fixture
def own_environment(tmp_path, monkeypatch):
    """Local cells of one environment share objects only if they take turns, which another worker's would upset."""
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}/absent")


@pytest.fixture
def in_docker(tmp_path, tiny_image):
    require_programs("cc")  # for the observers, as the image has no compiler
    return Project(tmp_path, "--runtime", "docker", image=tiny_image)


@pytest.fixture(params=["local", "in_docker"])
def project(request):
    """The same test on each runtime. No GPU is in sight, whatever the host has."""
    chosen = request.getfixturevalue(request.param)
    chosen.env["CUDA_VISIBLE_DEVICES"] = ""
    return chosen
