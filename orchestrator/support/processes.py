"""Processes: runs children that can always be ended with all that they started, and tells whether an owner lives."""

import os
import selectors
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from orchestrator.support.activity import Activity, deadline
from orchestrator.support.hashing import digest

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Exit:
    """How a command ended. Death by a signal is 128 plus its number, as in a shell."""

    code: int
    timed_out: bool = False
    out_of_memory: bool = False

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.timed_out


def run_process(
    command: Sequence[str],
    activity: Activity,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    stdin: bytes = b"",
    stdout: Callable[[bytes], object] | None = None,
) -> Exit:
    """Run a command to its end. All output goes to the activity, unless `stdout` takes standard output."""
    with TemporaryFile() as feed:
        feed.write(stdin)
        feed.seek(0)
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
            start_new_session=True,
        )

    def kill() -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        # ninja and others put their children in new process groups, but leave them in our session.
        kill_processes(lambda pid: os.getsid(pid) == process.pid)

    with process:
        try:
            with activity.cancellation.stopping(kill), deadline(timeout, kill) as expired:
                _copy_output(process, stdout or activity.write, activity.write, kill)
                code = process.wait()
        finally:
            kill()
    return Exit(as_shell_code(code), timed_out=expired.is_set())


def as_shell_code(code: int) -> int:
    """An exit code as a shell gives it: Python has a signal as a negative number, and a shell adds it to 128."""
    return code if code >= 0 else 128 - code


def kill_processes(is_ours: Callable[[int], bool]) -> None:
    """Kill every process that `is_ours` accepts, and those that they start meanwhile."""
    killed: set[int] = set()
    while True:
        before = len(killed)
        for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
            with suppress(OSError):
                if pid not in killed and is_ours(pid):
                    killed.add(pid)
                    os.kill(pid, signal.SIGKILL)
        if len(killed) == before:
            return


def _copy_output(
    process: "subprocess.Popen[bytes]",
    stdout: Callable[[bytes], object],
    stderr: Callable[[bytes], object],
    kill: Callable[[], None],
) -> None:
    """Copy until the pipes close, or the process has ended and only a stray child holds them open."""
    with selectors.DefaultSelector() as selector:
        for pipe, sink in ((process.stdout, stdout), (process.stderr, stderr)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, sink)
        reads_left = 64  # after the end: enough to drain the largest pipe, yet a daemon cannot keep us here
        while selector.get_map() and reads_left:
            ended = process.poll() is not None
            ready = selector.select(_POLL_SECONDS)
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    key.data(chunk)
                else:
                    selector.unregister(key.fileobj)
            if ended:
                reads_left = reads_left - 1 if ready else 0
        if selector.get_map():
            kill()


def this_process() -> str:
    """This process's name as the owner of a container or a folder. Only a dead owner's leftovers are removed."""
    return f"{_process_table()}-{os.getpid()}-{_start_time(os.getpid())}"


def is_dead(owner: str) -> bool:
    """Whether an owner has ended. False where we cannot tell, as on another machine that uses the same engine."""
    table, _, rest = owner.partition("-")
    pid, _, started = rest.partition("-")
    if table != _process_table() or not pid.isdigit():
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return _start_time(int(pid)) not in (started, "")


@cache
def _process_table() -> str:
    """Names this machine and PID namespace, as process ids can be compared only within them."""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
    except OSError:
        namespace = ""
    return digest(socket.gethostname(), namespace)[:12]


def _start_time(pid: int) -> str:
    """Tells a process from a later one with the same id. Empty where it cannot be read."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return ""
    return "zombie" if fields[0] == b"Z" else fields[19].decode()
