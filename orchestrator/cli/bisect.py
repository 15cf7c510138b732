from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_json

Good = Annotated[str, typer.Option("--good", metavar="VALUE", help="A commit or value that works.")]
Bad = Annotated[str, typer.Option("--bad", metavar="VALUE", help="One that fails. If it is the older, a fix is found.")]
Axis = Annotated[str, typer.Option("--axis", metavar="AXIS", help="The axis to search.")]
Match = Annotated[
    str | None, typer.Option("--match", metavar="REGEX|any", help="What counts as the failure. Default: the bad end's.")
]
Skip = Annotated[list[str] | None, typer.Option("--skip", metavar="VALUE", help="Do not try this one. Repeatable.")]
EveryVersion = Annotated[
    bool, typer.Option("--every-version", help="Also try versions between the ends that the matrix does not list.")
]


def bisect(
    file: options.MatrixFile,
    good: Good,
    bad: Bad,
    axis: Axis = "commit",
    match: Match = None,
    every_version: EveryVersion = False,
    skip: Skip = None,
    only: options.Only = None,
    runtime: options.Runtime = options.RuntimeName.auto,
    hosts: options.Hosts = None,
    ray: options.Ray = None,
    jobs: options.Jobs = None,
    results: options.ResultsFolder = options.DEFAULT_RESULTS,
    fresh: options.Fresh = False,
    refresh: options.Refresh = False,
    repeat: options.Repeat = 1,
    force: options.Force = False,
    require_gpu: options.RequireGpu = False,
    as_json: options.Json = False,
) -> None:
    """Find the commit or version at which one cell broke, or was fixed."""
    from dataclasses import replace
    from functools import partial

    from orchestrator.bisection import run
    from orchestrator.cli.bisect_progress import watching_bisect
    from orchestrator.cli.start import started, warn
    from orchestrator.execution.axis_usage import check_axes_are_used
    from orchestrator.execution.context import RunOptions
    from orchestrator.execution.runner import open_context
    from orchestrator.matrix.load import load_matrix
    from orchestrator.reports.bisect import markdown, plain_text
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target, connect
    from orchestrator.store.bisects import BisectStore
    from orchestrator.store.results import Results

    where, console = Target(runtime.value, hosts, ray, refresh), make_console(as_json=as_json)
    wishes = RunOptions(jobs, repeat, fresh or refresh, force, require_gpu)
    context = open_context(load_matrix(file, only or ()), Results(results), wishes)
    request = run.Request(axis, good, bad, match, every_version, tuple(skip or ()), where.flags)
    request.check(context.matrix)
    check_axes_are_used(context, partial(warn, console), [(axis, bad), (axis, good)])
    with started(console, context, where, f"bisecting {axis}") as executor, watching_bisect(console, axis) as display:
        refreshing = None if refresh else partial(connect, replace(where, refresh=True), jobs, display.notice)
        record = run.bisect(replace(context, listener=display), executor, request, display, refreshing)

    if record.verdict:
        console.print()
        console.print(plain_text(record) if console.is_terminal else markdown(record), soft_wrap=True)
        console.print(plain(f"Kept in {BisectStore(context.results).report_file(record)}"), soft_wrap=True)
    else:
        message = record.error or "Interrupted. The same command goes on from here."
        make_console(as_json=True).print(plain(message), soft_wrap=True)
    if as_json:
        print_json(record.document())
    raise typer.Exit(record.exit_code)
