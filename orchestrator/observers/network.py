"""What a step did on the network, from the observer's log."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkUse:
    """The servers that a step turned to, as `ADDRESS:PORT`. Those that the cell itself had opened do not count.

    `unreached` are those that it never got through to, and the names that it could not look up, each with the reason.
    """

    servers: tuple[str, ...] = ()
    unreached: tuple[tuple[str, str], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.servers or self.unreached)


def network_use(log: bytes, start: int = 0) -> NetworkUse:
    """Of the log from the offset `start`. A server counts by its port, as a client tries each address of a name."""
    own = {line.split()[-1] for line in log.decode(errors="replace").splitlines() if line.startswith("listen ")}
    servers: dict[str, str] = {}
    failures: dict[str, tuple[str, str]] = {}
    for line in log[start:].decode(errors="replace").splitlines():
        match line.split():
            case ["connect", address, port] if port not in own:
                servers[f"{address}:{port}"] = port
            case ["ended", "0", _, port]:
                failures.pop(port, None)
            case ["ended", error, address, port] if port not in own and error.isdigit():
                failures[port] = (f"{address}:{port}", os.strerror(int(error)))
            case ["unresolved", name] if "." in name:  # programs look up their own host's bare name, and carry on
                failures[name] = (name, "its name was not found")
            case ["resolved", name]:
                failures.pop(name, None)
    return NetworkUse(tuple(servers), tuple(failures.values()))
