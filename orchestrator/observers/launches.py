"""The kernels that a step launched, from the observer's log."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Launches:
    """The kernels that a step launched, by their mangled names."""

    accepted: frozenset[str] = frozenset()
    refused: dict[str, int] = field(default_factory=dict)  # the driver's status, for each that it never accepted
    unallocated: int = 0  # the bytes of the last allocation that failed


def read_launches(log: bytes) -> Launches:
    text = log.decode(errors="replace")
    found = re.findall(r"^launch (\d+) (.+)$", text, re.MULTILINE)
    sizes = re.findall(r"^unallocated (\d+)$", text, re.MULTILINE)
    accepted = frozenset(name for status, name in found if status == "0")
    refused = {name: int(status) for status, name in found if name not in accepted}
    return Launches(accepted, refused, int(sizes[-1]) if sizes else 0)
