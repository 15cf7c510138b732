"""The `shell` command."""

from contextlib import ExitStack
from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console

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
    from orchestrator.cli.progress import ShellDisplay
    from orchestrator.execution.pins import pin_values
    from orchestrator.execution.plan import select_single_job
    from orchestrator.execution.request import RunOptions, open_context
    from orchestrator.execution.session import open_shell_session
    from orchestrator.matrix.load import load_matrix
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target, open_executor
    from orchestrator.scheduling.scheduler import HostPool
    from orchestrator.store.results import Results

    matrix = pin_values(load_matrix(file, only or ()))
    job = select_single_job(matrix, force=force, what="A shell", verb="opens")
    console = make_console(as_json=True)  # standard output is the shell's
    display = ShellDisplay(console, job.cell)
    context = open_context(matrix, Results(results), RunOptions(refresh=refresh, force=force), display)
    with ExitStack() as stack:
        executor = stack.enter_context(open_executor(context, Target(runtime.value, hosts)))
        assert isinstance(executor, HostPool)
        with display.status:
            session = stack.enter_context(open_shell_session(context, executor.runtime_for(context, job), job))
        for warning in session.prepared.warnings:
            display.notice(f"warning: {warning}")
        console.print(plain(f"GPU: {session.gpu}" if session.gpu else session.prepared.choice.reason), soft_wrap=True)
        if command is None:
            display.print_steps(matrix)
        try:
            code = session.shell(command)
        except BrokenPipeError:
            code = _BROKEN_PIPE
    raise typer.Exit(code)
