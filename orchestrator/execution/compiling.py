"""A failed build that is kept, so that a bisect can replay its compiler calls."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from orchestrator.runtimes.base import Workspace


@dataclass(frozen=True)
class FailedBuild:
    """A workspace as a failed build left it. Whoever is handed it must close `stack`."""

    workspace: Workspace
    archives: tuple[Path, ...]
    stack: ExitStack
