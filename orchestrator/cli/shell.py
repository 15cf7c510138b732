"""The `shell` command."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console

if TYPE_CHECKING:
    from rich.console import Console

    from orchestrator.matrix.model import Matrix

_BROKEN_PIPE = 141  # as a shell reports SIGPIPE


def shell(
    file: options.MatrixFile,
    only: options.Only = None,
    command: Annotated[
        str | None, typer.Option("--command", "-c", metavar="COMMAND", help="Run this as a step is run, and leave.")
    ] = None,
    runtime: options.Runtime = options.RuntimeName.auto,
    hosts: options.Hosts = None,
    results: options.ResultsFolder = options.DEFAULT_RESULTS,
    refresh: options.Refresh = False,
    force: options.Force = False,
) -> None:
    """Open a shell in one cell, with its source and a GPU."""
    from orchestrator.cli.progress import Display
    from orchestrator.execution.plan import select_single_job
    from orchestrator.execution.request import RunOptions, open_context
    from orchestrator.execution.session import open_shell_session
    from orchestrator.matrix.load import load_matrix
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target, open_executor
    from orchestrator.scheduling.host_pool import HostPool
    from orchestrator.store.results import Results

    matrix = load_matrix(file, only or ())
    job = select_single_job(matrix, force=force, what="A shell", verb="opens")
    console = make_console(as_json=True)  # standard output is the shell's
    status = console.status("preparing")

    class ShellDisplay(Display):
        """Shows the preparation on the status line."""

        def working(self, cell: object, stage: str, detail: str) -> None:
            status.update(plain(f"{stage}: {detail}" if detail else stage))

    display = ShellDisplay(console, f"a shell in {job.cell.label}")
    context = open_context(matrix, Results(results), RunOptions(refresh=refresh, force=force), display)
    with ExitStack() as stack:
        executor = stack.enter_context(open_executor(context, Target(runtime.value, hosts)))
        assert isinstance(executor, HostPool)
        with status:
            session = stack.enter_context(open_shell_session(context, executor.runtime_for(context, job), job))
        for warning in session.prepared.warnings:
            display.notice(f"warning: {warning}")
        console.print(plain(f"GPU: {session.gpu}" if session.gpu else session.prepared.choice.reason), soft_wrap=True)
        if command is None:
            _print_steps(console, matrix)
        try:
            code = session.shell(command)
        except BrokenPipeError:
            code = _BROKEN_PIPE
    raise typer.Exit(code)


def _print_steps(console: "Console", matrix: "Matrix") -> None:
    """Prints the steps unwrapped and with their tabs, so that they can be pasted."""
    from orchestrator.support.text import printable

    console.print("No step has run. All that you change here is removed when you leave. The steps are:", soft_wrap=True)
    for step in matrix.steps:
        console.print(f"# {step.name}", style="bold")
        for line in (line for command in step.commands for line in command.splitlines()):
            print("\t".join(map(printable, line.split("\t"))), file=console.file, flush=True)
