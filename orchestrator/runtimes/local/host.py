"""This machine: its size, its GPUs, and the tools that a cell with no toolchain of its own would use."""

import os
import platform
import shutil
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.errors import Category, InfrastructureError
from orchestrator.runtimes import gpus, shell
from orchestrator.runtimes.base import Host
from orchestrator.support.activity import Activity
from orchestrator.support.hashing import digest
from orchestrator.support.processes import run_process

_CGROUPS = Path("/sys/fs/cgroup")
# How the caller's shell finds its compilers. No other variable of the caller's reaches a step unasked.
_TOOL_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"),
    *("CC", "CXX", "CUDACXX", "CUDAHOSTCXX", "CUDA_HOME", "CUDA_PATH", "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH"),
)
_PACKAGE_DATABASES = ("/var/lib/dpkg/status", "/var/lib/rpm", "/var/lib/pacman/local", "/etc/ld.so.cache")
_DEFAULT_FOLDERS = ("/usr/local/include", "/usr/local/lib", "/usr/local/cuda/bin", "/usr/local/cuda/include")


def describe_host() -> Host:
    """This host. Inside a container or a batch job, its limits count, not the size of the machine around it."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for quota in _limits("cpu", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
        if len(quota) == 2:
            cpus = max(1, min(cpus, quota[0] // quota[1]))
    for limit in _limits("memory", "memory.max") + _limits("memory", "memory.limit_in_bytes"):
        memory = min([memory, *limit])
    return Host(socket.gethostname(), platform.machine(), cpus, memory, "no containers", cuda=_nvcc_release())


def host_glibc() -> str:
    name, version = platform.libc_ver()
    if name != "glibc":
        raise InfrastructureError(
            "Toolchains from conda-forge need Linux with the GNU C library.", Category.DEPENDENCY, hint="Use Docker."
        )
    return version


def tool_variables() -> dict[str, str]:
    return {"PATH": os.defpath} | {name: os.environ[name] for name in _TOOL_VARIABLES if name in os.environ}


def _nvcc_release() -> str | None:
    output = bytearray()
    command = ["/bin/sh", "-c", shell.ASK_NVCC]
    run_process(command, Activity(write=output.extend), env=tool_variables(), timeout=60)
    return shell.nvcc_release(output.decode(errors="replace"))


def survey_gpus(activity: Activity) -> gpus.GpuSurvey:
    if not shutil.which("nvidia-smi"):
        return gpus.GpuSurvey(reason="nvidia-smi is not installed")
    output = bytearray()
    ending = run_process(["/bin/sh", "-c", gpus.QUERY], replace(activity, write=output.extend), timeout=120)
    text = "nvidia-smi did not answer" if ending.timed_out else output.decode(errors="replace")
    return gpus.visible_to_caller(gpus.read_survey(text, "the host's driver"))


def fingerprint(more_folders: Iterable[str] = ()) -> str:
    """A hash that changes with any tool, library or system package that a step could use."""
    variables = tool_variables()
    listed = [path for value in variables.values() for path in value.split(os.pathsep) if os.path.isabs(path)]
    stamps = []
    for path in dict.fromkeys([*listed, *more_folders, *_PACKAGE_DATABASES, *_DEFAULT_FOLDERS]):
        entries = [path]
        with suppress(OSError):
            entries = [os.path.join(path, name) for name in sorted(os.listdir(path)) if name != "__pycache__"]
        for entry in entries:
            with suppress(OSError):
                status = os.stat(entry)
                # Importing a package changes its folder's time; installing one changes the names beside it.
                stamps.append((entry,) if os.path.isdir(entry) else (entry, status.st_size, status.st_mtime_ns))
    return digest(socket.gethostname(), variables, stamps)


def read_cgroups(controller: str, *names: str) -> Iterator[str]:
    """The text of these files together, in each control group of ours that has them, nearest first. Version 1 or 2."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            top = _CGROUPS / controller if controllers else _CGROUPS
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError):
                    yield " ".join((top / folder / name).read_text() for name in names)


def _limits(controller: str, *names: str) -> list[list[int]]:
    return [[int(word) for word in text.split() if word.isdigit()] for text in read_cgroups(controller, *names)]
