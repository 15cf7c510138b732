"""A cell's own folder: its copy of the environment, its source, its home and its temporary files."""

import fcntl
import os
import re
import select
import struct
import subprocess
import tarfile
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from orchestrator.runtimes import shell, terminal
from orchestrator.runtimes.base import CellPaths, Workspace
from orchestrator.runtimes.gpus import Gpu
from orchestrator.runtimes.host_settings import HostSettings
from orchestrator.runtimes.install_errors import must_succeed
from orchestrator.runtimes.local import host
from orchestrator.support.activity import MAX_CAPTURED_BYTES, Activity, BoundedBuffer
from orchestrator.support.cache import cache_root
from orchestrator.support.processes import Exit, as_shell_code, kill_processes, run_process

# MERGED A process on the caller's standard streams.
# The first terminal that a session's leader opens becomes the one that controls it.
_ON_TERMINAL = 'exec "$@" 0<>"$0" 1>&0 2>&0'
_READS_AFTER_END = 64  # enough to drain a terminal, yet a background job cannot keep us here


def run_attached(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> int:
    if not terminal.is_terminal():
        with _started(command, folder, env) as process:
            return as_shell_code(process.wait())
    ours, theirs = os.openpty()

    def resize(rows: int, columns: int) -> None:
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    with ExitStack() as stack:
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        stack.enter_context(terminal.lent_terminal(resize))
        stack.enter_context(terminal.forwarded_input(partial(terminal.write_all, ours)))
        command = ["/bin/sh", "-c", _ON_TERMINAL, os.ttyname(theirs), *command]
        process = stack.enter_context(_started(command, folder, env))
        while process.poll() is None:
            _show(ours)
        for _ in range(_READS_AFTER_END):
            if not _show(ours):
                break
        return as_shell_code(process.wait())


@contextmanager
def _started(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _show(descriptor: int) -> bool:
    if ready := bool(select.select([descriptor], [], [], 0.1)[0]):
        terminal.write_all(terminal.STDOUT, os.read(descriptor, terminal.CHUNK))
    return ready


_MARK = "CUDAMATRIX_WORKSPACE"


@dataclass(frozen=True)
class LocalWorkspace(Workspace):
    folder: Path
    variables: Mapping[str, str]
    paths: CellPaths
    gpu: str = ""
    sees_host_files = True

    def run(self, script: str, variables: Mapping[str, str], timeout: float, activity: Activity) -> Exit:
        env, kills = self._env(variables), _oom_kills()
        ending = run_process(shell.launch(script), activity, cwd=self.folder, env=env, timeout=timeout)
        return replace(ending, out_of_memory=not ending.ok and _oom_kills() > kills)

    def interact(self, script: str | None, variables: Mapping[str, str]) -> int:
        return run_attached(shell.launch_attached(script), self.folder, self._env(variables))

    def unpack(self, archive: Path, activity: Activity) -> None:
        unpack_archive(archive, self.folder, activity)

    def write(self, folder: str, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)

    def read(self, path: str) -> bytes:
        content = BoundedBuffer()
        with suppress(FileNotFoundError), open(path, "rb") as file:
            content.extend(file.read(MAX_CAPTURED_BYTES + 1))
        return bytes(content)

    def pack(self, path: PurePosixPath, archive: Path, activity: Activity) -> None:
        # A link on the way to it could lead to any file of the host.
        is_inside = Path(os.path.realpath(path.parent), path.name).is_relative_to(self.folder.parent.resolve() / "work")
        if not (is_inside and os.path.lexists(path)):
            raise FileNotFoundError(f"The cell has no {path}.")
        with tarfile.open(archive, "w") as tar:
            tar.add(path, path.name)

    def freeze(self, activity: Activity) -> None:
        """A process can be given a GPU at any time, so there is nothing to save."""

    @contextmanager
    def on_gpu(self, gpu: Gpu, activity: Activity) -> Iterator[Workspace]:
        try:
            yield replace(self, gpu=gpu.uuid)
        finally:
            end_processes(self.folder.parent)

    def _env(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {**self.variables, **variables, "CUDA_VISIBLE_DEVICES": self.gpu}


@contextmanager
def private_workspace(
    root: Path, prefix: Path, variables: Mapping[str, str], settings: HostSettings
) -> Iterator[LocalWorkspace]:
    """`root` is an empty folder, and `prefix` holds the tools that are the cell's own."""
    for name in ("work", "home", "tmp", "observers"):
        (root / name).mkdir()
    (root / "ca.pem").write_bytes(settings.ca_bundle)
    own = {"HOME": str(root / "home"), "TMPDIR": str(root / "tmp"), "LANG": "C.UTF-8", _MARK: str(root)}
    with _fit_for_preloading(root / "observers") as observers:
        places = CellPaths(
            str(root / "work"), str(root / "compilers"), observers, str(cache_root() / "objects/cudamatrix"), "022"
        )
        try:
            yield LocalWorkspace(
                root / "work", {**settings.with_bundle_at(str(root / "ca.pem")), **variables, **own}, places
            )
        finally:
            end_processes(root)


@contextmanager
def _fit_for_preloading(folder: Path) -> Iterator[str]:
    """A path to the folder. LD_PRELOAD cannot hold a space, so such a path is replaced by a link."""
    if not re.search(r"\s", str(folder)):
        yield str(folder)
        return
    with TemporaryDirectory(prefix="cudamatrix-", dir="/tmp") as plain:
        Path(plain, folder.name).symlink_to(folder)
        yield str(Path(plain, folder.name))


def unpack_archive(archive: Path, folder: Path, activity: Activity) -> None:
    """One of our own making."""
    command = ["tar", "--no-same-owner", "-xf", str(archive), "-C", str(folder)]
    must_succeed(lambda inner: run_process(command, inner), activity)


def end_processes(root: Path) -> None:
    """End whatever was started in a workspace, even if it has left its session."""
    mark = os.fsencode(f"{_MARK}={root}")
    kill_processes(lambda pid: mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))


def _oom_kills() -> int:
    """In the nearest group that counts them."""
    counters = (text for path in shell.OOM_COUNTERS for text in host.read("memory", Path(path).name))
    return shell.oom_kills(next(counters, "").encode())
