"""The kernels that a step launched, from the observer's log."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Launches:
    """Kernels by their mangled names. One is `refused`, with the driver's status, if no launch of it was accepted."""

    accepted: frozenset[str] = frozenset()
    refused: dict[str, int] = field(default_factory=dict)


def read_launches(log: bytes) -> Launches:
    found = re.findall(r"^launch (\d+) (.+)$", log.decode(errors="replace"), re.MULTILINE)
    accepted = frozenset(name for status, name in found if status == "0")
    return Launches(accepted, {name: int(status) for status, name in found if name not in accepted})
