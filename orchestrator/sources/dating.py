"""Dates for a folder's files, in the order that they have on disk, so that make remakes what it would by hand."""

from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path

from orchestrator.sources.archive import MTIME

# In seconds, either way from MTIME. All that a build makes is younger by far.
_SPAN = 80_000
LATEST = MTIME + _SPAN + 1


def dates_of(members: Mapping[str, Path], committed: Set[str], edited: Set[str], oldest: Set[str]) -> dict[str, int]:
    """The dates that are not MTIME.

    The `committed` files share MTIME, as a checkout writes them in no meaningful order, and the `edited` ones follow
    them. The `oldest` come before all others, so any rule that can remake them does.
    """
    times = {}
    for name in members.keys() - oldest:
        with suppress(FileNotFoundError):
            times[name] = members[name].lstat().st_mtime_ns
    anchor = max((times[name] for name in committed & times.keys()), default=min(times.values(), default=0))
    times |= {name: max(times[name], anchor + 1) for name in edited & times.keys()}
    times = {name: time for name, time in times.items() if name not in committed}
    order = sorted({anchor, *times.values()})
    step, middle = min(1.0, _SPAN / len(order)), order.index(anchor)
    dates = {time: MTIME + round((place - middle) * step) for place, time in enumerate(order)}
    found = {name: dates[time] for name, time in times.items() if time != anchor}
    return found | dict.fromkeys(oldest, MTIME - _SPAN - 1)
