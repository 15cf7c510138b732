"""Names the process that owns a container or a folder, so that only a dead owner's leftovers are removed."""

import os
import socket
from functools import cache
from pathlib import Path

from orchestrator.support.hashing import digest


def this_process() -> str:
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
