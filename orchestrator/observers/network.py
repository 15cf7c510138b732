"""What a step did on the network, from the observer's log."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

# The variable by which the observer knows a step's commands apart.
COMMAND = "CUDAMATRIX_COMMAND"

_DOWNLOADER = re.compile(r"curl|wget2?|aria2c|axel|git-remote-\w+")
_REFUSALS = ("401", "403", "407")

# Notes each connection that a sleeping process still holds. It uses only what is built into every shell.
_LOOK = """
found=looked
while read -r kind address port pid descriptor _; do
  [ "$kind" = connect ] && [ -S "/proc/$pid/fd/$descriptor" ] || continue
  state=waiting
  for task in "/proc/$pid/task"/*; do
    if read -r stat <"$task/stat"; then case ${stat##*) } in R*) state=busy;; esac; fi
  done
  found="$found
$state $address $port $pid $descriptor"
done <"$log" 2>/dev/null
echo "$found" >>"$log"
"""


@dataclass(frozen=True)
class NetworkFailure:
    """What went wrong with one server, and was not put right by a later try."""

    server: str
    reason: str
    command: str = ""  # the value of COMMAND, if the process had one
    is_late: bool = False  # in the second half of the step's time
    transient: bool = True


@dataclass(frozen=True)
class NetworkUse:
    """The servers that a step turned to, as `ADDRESS:PORT`. Those that the cell itself had opened do not count."""

    servers: tuple[str, ...] = ()
    troubles: tuple[NetworkFailure, ...] = ()
    waiting: tuple[str, ...] = ()  # those that a sleeping process was connected to when time was nearly up

    def __bool__(self) -> bool:
        return bool(self.servers or self.troubles)


def network_use(log: bytes, start: int = 0) -> NetworkUse:
    """Read the log from the offset `start`. A server counts by its port, as a client tries each address of a name."""
    own = {line.split()[-1] for line in log.decode(errors="replace").splitlines() if line.startswith("listen ")}
    servers: dict[str, None] = {}
    troubles: dict[str, NetworkFailure] = {}
    latest: dict[str, tuple[str, NetworkFailure]] = {}  # by process, the port and server that it turned to last
    waiting: dict[tuple[str, str], str] = {}  # by process and descriptor
    is_late = False
    for line in log[start:].decode(errors="replace").splitlines():
        match line.split():
            case ["connect", address, port, pid, descriptor, *command] if port not in own:
                if is_late:  # until the next look tells better
                    waiting[pid, descriptor] = f"{address}:{port}"
                servers[f"{address}:{port}"] = None
                latest[pid] = (port, NetworkFailure(f"{address}:{port}", "", "".join(command), is_late))
            case ["connect", _, _, pid, *_]:
                latest.pop(pid, None)
            case ["ended", "0", _, port, _] | ["answered", "ok", _, port, _]:
                troubles.pop(port, None)
            case ["ended", error, address, port, pid] if port not in own and pid in latest and error.isdigit():
                troubles[port] = replace(latest[pid][1], server=f"{address}:{port}", reason=os.strerror(int(error)))
            case ["answered", status, _, port, pid] if port not in own and pid in latest:
                reason = f"it answered with HTTP status {status}"
                troubles[port] = replace(latest[pid][1], reason=reason, transient=status not in _REFUSALS)
            case ["failed", code, program, pid] if pid in latest and _DOWNLOADER.fullmatch(program):
                port, trouble = latest[pid]
                # With these codes curl could not write its output, and the others mean an answer such as 404.
                if not (program == "curl" and code in ("23", "26")):
                    is_answer = code in ("22", "8", "6", "60", "5", "128")
                    reason = f"{program} exited with {code}"
                    troubles.setdefault(port, replace(trouble, reason=reason, transient=not is_answer))
            case ["unresolved", name, *command] if "." in name:  # programs look up their own bare name, and carry on
                troubles[name] = NetworkFailure(name, "its name was not found", "".join(command), is_late)
            case ["resolved", name, *_]:
                troubles.pop(name, None)
            case ["looked"]:
                waiting, is_late = {}, True
            case ["waiting", address, port, pid, descriptor]:
                waiting[pid, descriptor] = "" if port in own else f"{address}:{port}"
    return NetworkUse(tuple(servers), tuple(troubles.values()), tuple(dict.fromkeys(filter(None, waiting.values()))))


def looking(variables: Mapping[str, str]) -> tuple[str, dict[str, str]] | None:
    """A script that notes what a step with these variables is waiting for, and its own variables."""
    library = re.search(r"(?:^|\s)(\S+/network\.so)", variables.get("CUDAMATRIX_PRELOAD", ""))
    return (_LOOK, {"log": f"{library[1]}.log"}) if library else None
