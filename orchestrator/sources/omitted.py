"""Lists what a folder's snapshot lacks, so that a failure can be traced to it even on another machine."""

import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from orchestrator.sources.snapshot import Omission, Reason

_MOST_IN_A_FOLDER = 10_000
_MOST_IN_ALL = 50_000
_MOST_NEIGHBOURS = 1000
# A build by hand would not find a header or a module in these either.
_OUT_OF_REACH = re.compile(r"\.git|site-packages|__pycache__|CMakeFiles|(?:lib|temp|bdist)\.linux.*")


def omissions_of(root: Path, left_out: Mapping[str, Reason]) -> list[Omission]:
    found, room = [], _MOST_IN_ALL
    for name, reason in sorted(left_out.items()):
        if _OUT_OF_REACH.fullmatch(name.rpartition("/")[2]):
            continue
        is_opaque = reason in (Reason.OWN_FOLDER, Reason.SUBMODULE)
        inside = () if is_opaque else tuple(islice(_paths_below(root / name), min(room, _MOST_IN_A_FOLDER)))
        room -= len(inside)
        found.append(Omission(name, reason, inside))
    return found


def neighbours_of(root: Path, top: Path | None) -> list[Omission]:
    """What lies beside the folder, and beside each folder above it up to the `top` of its repository."""
    above = [folder for folder in root.parents if folder == root.parent or (top and folder.is_relative_to(top))]
    found = []
    for height, folder in enumerate(above, 1):
        with suppress(OSError), os.scandir(folder) as entries:
            found += [
                Omission("../" * height + each.name, Reason.OUTSIDE) for each in islice(entries, _MOST_NEIGHBOURS)
            ]
    return found


def _paths_below(top: Path) -> Iterator[str]:
    """The nearest first."""
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        with suppress(OSError), os.scandir(top / prefix) as entries:
            for entry in entries:
                if not _OUT_OF_REACH.fullmatch(entry.name):
                    yield prefix + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{prefix}{entry.name}/")
