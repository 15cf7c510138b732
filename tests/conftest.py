import os
import shutil
import signal
import sys
import tempfile
import uuid
from contextlib import suppress

import pytest

from benchmarks.images import import_image, tiny_root
from orchestrator.runtimes.docker import volumes
from tests.helpers import debian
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
def made_images(engine):
    """The names of images that are removed in the end, with the layers that were built on them."""
    import docker

    made = []
    yield made
    bases = {engine.api.inspect_image(name)["RootFS"]["Layers"][0] for name in made}
    for image in engine.api.images():
        for tag in image["RepoTags"] or ():
            with suppress(docker.errors.APIError):
                is_layer = tag.startswith("cudamatrix/layer:")
                if tag in made or (is_layer and engine.api.inspect_image(tag)["RootFS"]["Layers"][0] in bases):
                    engine.api.remove_image(tag)


@pytest.fixture(scope="session")
def make_image(engine, made_images):
    def make(archive, *changes):
        made_images.append(import_image(engine, archive, *changes))
        return made_images[-1]

    return make


@pytest.fixture(scope="session")
def make_debian(engine, made_images):
    """Makes an image of Debian 11, 12 or 13. It takes the arguments of `bootstrap` and of `load_image`."""

    def make(release, packages=(), *, architecture=debian.NATIVE, tag="latest", env=None, files=None, **more):
        archive = debian.bootstrap(release, packages, architecture=architecture, **more)
        name = f"cudamatrix-test/{uuid.uuid4().hex[:12]}:{tag}"
        made_images.append(debian.load_image(engine, name, archive, architecture=architecture, env=env, files=files))
        return name

    return make


@pytest.fixture(scope="session")
def tiny_image(make_image):
    return make_image(tiny_root("bash"))


@pytest.fixture(scope="session")
def debian_image(make_debian):
    return make_debian(12)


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
