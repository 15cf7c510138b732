"""Podman, and Docker with the containerd image store, each with its own storage, state and socket.

Neither touches this machine's network settings. A `folder` must have a short path, as sockets go in it.
"""

import json
import os
import re
import subprocess
import tarfile
from contextlib import contextmanager, suppress
from pathlib import Path

import docker

from benchmarks.daemon import Daemon
from orchestrator.support.processes import kill_processes
from tests.helpers.debian import bootstrap
from tests.helpers.needs import require, require_programs
from tests.helpers.project import wait_until

_CONTAINERS_CONF = """
[containers]
default_ulimits = []
[network]
network_config_dir = "{folder}/networks"
[engine]
cdi_spec_dirs = ["{folder}/cdi"]
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
runtime = "runc"
tmp_dir = "{folder}/tmp"
"""
_STORAGE_CONF = '[storage]\ndriver = "overlay"\ngraphroot = "{folder}/data"\nrunroot = "{folder}/exec"\n'
_REGISTRIES_CONF = '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n'
_DOCKER_PROGRAMS = ("dockerd", "containerd", "containerd-shim-runc-v2")


@contextmanager
def podman(folder):
    """Runs the service of the `podman` on the PATH. Yields the variables that lead a client or the command to it."""
    require_programs("podman", "runc")
    require(os.geteuid() == 0, "an engine of our own needs root")
    files = {
        "CONTAINERS_CONF": _CONTAINERS_CONF,
        "CONTAINERS_STORAGE_CONF": _STORAGE_CONF,
        "CONTAINERS_REGISTRIES_CONF": _REGISTRIES_CONF,
    }
    for name, text in files.items():
        (folder / name).write_text(text.format(folder=folder))
    url = f"unix://{folder}/socket"
    variables = {"DOCKER_HOST": url, **{name: str(folder / name) for name in files}}
    env = os.environ | variables
    with (folder / "log").open("wb") as log:
        command = ["podman", "system", "service", "--time=0", url]
        service = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)  # it may leave a file `oom`
    try:
        wait_until(lambda: service.poll() is not None or _answers(url))
        assert service.poll() is None, (folder / "log").read_text()
        yield variables
    finally:
        subprocess.run(["podman", "rm", "--all", "--force", "--time=0"], env=env, capture_output=True)
        service.kill()
        service.wait()
        # The monitor of each command stays for minutes after it. It names this service's storage.
        kill_processes(lambda pid: f"\0{folder}/data\0".encode() in Path(f"/proc/{pid}/cmdline").read_bytes())
        subprocess.run(["umount", folder / "data/overlay"], capture_output=True)


@contextmanager
def containerd_store(folder):
    """Runs the `dockerd` on the PATH, or Debian 13's if that is too old to have the store. Yields its variables."""
    require_programs("dockerd")
    require(os.geteuid() == 0, "an engine of our own needs root")
    if int(re.search(r"\d+", subprocess.check_output(["dockerd", "--version"], text=True))[0]) < 24:
        _unpack_docker(folder / "bin")
    (folder / "store.json").write_text(json.dumps({"features": {"containerd-snapshotter": True}}))
    options = [f"--config-file={folder}/store.json", "--ip6tables=false", "--ip-forward=false"]
    daemon = Daemon(folder, options, ["env", f"PATH={folder}/bin:{os.environ['PATH']}"])
    try:
        yield {"DOCKER_HOST": daemon.url}
    finally:
        daemon.stop()


def _unpack_docker(folder):
    folder.mkdir()
    with tarfile.open(bootstrap(13, ["docker.io", "containerd"], options=["--variant=extract"])) as root:
        for member in root:
            path = Path(member.name)
            if path.name in _DOCKER_PROGRAMS and path.parent.name in ("bin", "sbin") and member.isfile():
                (folder / path.name).write_bytes(root.extractfile(member).read())
                (folder / path.name).chmod(0o755)


def _answers(url):
    with suppress(docker.errors.DockerException):
        return bool(docker.APIClient(url))
    return False
