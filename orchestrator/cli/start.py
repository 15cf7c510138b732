"""What the commands that run cells do first and last."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import partial

from rich.console import Console

from orchestrator.execution.context import RunContext
from orchestrator.execution.executor import Executor
from orchestrator.reports.terminal import plain
from orchestrator.scheduling.connect import Target, connected


@contextmanager
def started(console: Console, context: RunContext, where: Target, work: str) -> Iterator[Executor]:
    """Connects, and says to what."""
    # Ray prints its warnings to standard output, which may be kept for a document.
    quiet = redirect_stdout(sys.stderr) if where.ray else nullcontext()
    with quiet, connected(context, where, partial(warn, console)) as executor:
        console.print(plain(f"{context.matrix.name}: {work} on {executor.description}"), soft_wrap=True)
        yield executor


def warn(console: Console, text: str) -> None:
    console.print(plain(text, "yellow"), soft_wrap=True)
