"""Where a cell works. One environment's cells take turns in the same few places, as an object depends on its paths."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from orchestrator.runtimes.local import prefixes
from orchestrator.runtimes.local.workspace import end_processes
from orchestrator.support.cache import abandoned_scratch_folders, cache_folder, locked_if_free
from orchestrator.support.files import remove_tree
from orchestrator.support.hashing import digest

_NAME_LENGTH = 16


@dataclass(frozen=True)
class Place:
    name: str

    @property
    def root(self) -> Path:
        return cache_folder("local", "cells") / self.name

    @property
    def prefix(self) -> Path:
        return prefixes.path_named("workplace", self.name * 3)

    def clear(self) -> None:
        if self.root.exists():
            end_processes(self.root)
        remove_tree(self.prefix)
        remove_tree(self.root)


@contextmanager
def free_place(identity: str) -> Iterator[Place]:
    """The first that no living cell has. Only its root exists."""
    for place in (Place(digest(identity, number)[:_NAME_LENGTH]) for number in count()):
        with locked_if_free(f"place {place.name}") as is_ours:
            if is_ours:
                place.clear()
                place.root.mkdir(mode=0o700)
                try:
                    yield place
                finally:
                    place.clear()
                return


def clear_abandoned() -> None:
    """The folders of dead runs on this machine, and the processes in them."""
    for folder in abandoned_scratch_folders():
        clear_scratch(folder)
    for place in slots_on_disk():
        clear_if_abandoned(place)


def slots_on_disk() -> list[Place]:
    """Those of living cells and of dead ones. Whatever else lies among them is not ours."""
    found = []
    for root in sorted(cache_folder("local", "cells").iterdir()):
        if re.fullmatch(f"[0-9a-f]{{{_NAME_LENGTH}}}", root.name) and not root.is_symlink():
            with suppress(OSError):
                if (root / "work").is_dir() or not os.listdir(root):
                    found.append(Place(root.name))
    return found


def clear_scratch(folder: Path) -> bool:
    """Whether it is gone."""
    end_processes(folder)
    remove_tree(folder)
    return not folder.exists()


def clear_if_abandoned(place: Place) -> bool:
    """Whether it is gone."""
    with locked_if_free(f"place {place.name}") as is_abandoned:
        if is_abandoned:
            place.clear()
        return is_abandoned and not place.root.exists()
