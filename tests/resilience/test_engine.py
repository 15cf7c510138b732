"""An engine of our own, on a small disk: it is restarted under a step, and filled by one."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from benchmarks.daemon import Daemon
from benchmarks.images import import_image, tiny_root
from tests.helpers.needs import require
from tests.helpers.project import Project


@pytest.fixture
def root():
    """A short path, for the engine's sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def daemon(root, small_disk):
    require(shutil.which("dockerd"), "an engine of our own needs dockerd")
    daemon = Daemon(small_disk(root / "engine", 64))
    yield daemon
    daemon.stop()


@pytest.mark.slow
def test_neither_a_restart_nor_a_full_disk_is_blamed_on_the_code(daemon, tmp_path):
    # With the usual signal, an engine that is stopped waits ten seconds for each container.
    model = daemon.client.containers.create(import_image(daemon.client, tiny_root()), "true", stop_signal="SIGKILL")
    model.commit(image := "cudamatrix-test/quick-to-stop")
    model.remove()
    project = Project(tmp_path, "--runtime", "docker", image=image)
    project.env["DOCKER_HOST"] = daemon.url
    for number in (signal.SIGTERM, signal.SIGKILL):
        project.matrix(build=f"echo ready for {number.name}; sleep 1; echo done")
        process = project.start_run()
        project.wait_for_log(f"ready for {number.name}")
        daemon.process.send_signal(number)
        daemon.process.wait()
        (daemon.folder / "exec/containerd/containerd.pid").unlink(missing_ok=True)  # it may not be reaped yet
        daemon.start()
        result = project.finish(process)
        assert (result.code, result.verdicts) == (0, [("pass", None)])
        assert result.log().endswith("done\n")
        assert not daemon.client.api.containers(all=True)

    result = project.run(build="cat /dev/zero > big 2> log || { cat log; exit 1; }")
    assert (result.code, result.cell["status"], result.cell["diagnosis"]["category"]) == (3, "error", "disk-full")
    assert not daemon.client.api.containers(all=True)
