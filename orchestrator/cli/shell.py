from contextlib import ExitStack
from dataclasses import replace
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
    from orchestrator.cli.start import started
    from orchestrator.execution.context import Listener, RunOptions
    from orchestrator.execution.plan import select_single_job
    from orchestrator.execution.runner import open_context
    from orchestrator.execution.session import open_shell_session
    from orchestrator.matrix.load import load_matrix
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target
    from orchestrator.scheduling.host_pool import HostPool
    from orchestrator.store.results import Results

    matrix = load_matrix(file, only or ())
    job = select_single_job(matrix, force=force, what="A shell", verb="opens")
    console = make_console(as_json=True)  # standard output is the shell's
    status = console.status("preparing")

    class Progress(Listener):
        def working(self, cell: object, stage: str, detail: str) -> None:
            status.update(plain(f"{stage}: {detail}" if detail else stage))

    context = replace(
        open_context(matrix, Results(results), RunOptions(fresh=refresh, force=force)), listener=Progress()
    )
    with ExitStack() as stack:
        where = Target(runtime.value, hosts, refresh=refresh)
        executor = stack.enter_context(started(console, context, where, f"a shell in {job.cell.label}"))
        assert isinstance(executor, HostPool)
        with status:
            visit = stack.enter_context(open_shell_session(context.on(executor.runtime_for(context, job)), job))
        for warning in visit.prepared.job.warnings + visit.prepared.environment.warnings:
            console.print(plain(f"warning: {warning}", "yellow"), soft_wrap=True)
        console.print(plain(f"GPU: {visit.gpu}" if visit.gpu else visit.prepared.choice.reason), soft_wrap=True)
        if command is None:
            _print_steps(console, matrix)
        try:
            code = visit.shell(command)
        except BrokenPipeError:
            code = _BROKEN_PIPE
    raise typer.Exit(code)


def _print_steps(console: "Console", matrix: "Matrix") -> None:
    """Unwrapped and with their tabs, so that they can be pasted."""
    from orchestrator.support.text import printable

    console.print("No step has run. All that you change here is removed when you leave. The steps are:", soft_wrap=True)
    for step in matrix.steps:
        console.print(f"# {step.name}", style="bold")
        for line in (line for command in step.commands for line in command.splitlines()):
            print("\t".join(map(printable, line.split("\t"))), file=console.file, flush=True)
