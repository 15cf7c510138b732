"""The `demo` command, which is `run` with its matrix given."""

import inspect
from functools import partial
from typing import Any

from orchestrator.cli.run import run
from orchestrator.support.shipped import MATRICES

_run_quickstart = partial(run, MATRICES / "quickstart.yaml")


def demo(**options: Any) -> None:
    """Run the quick-start matrix, which finds a real compiler bug."""
    _run_quickstart(**options)


demo.__signature__ = inspect.signature(_run_quickstart)  # type: ignore[attr-defined]  # Typer reads the options here
