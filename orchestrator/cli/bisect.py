"""The `bisect` command."""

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
    from orchestrator import api
    from orchestrator.bisection.run import Request
    from orchestrator.cli.progress import BisectDisplay
    from orchestrator.execution.request import RunOptions
    from orchestrator.reports.bisect import markdown, plain_text
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target
    from orchestrator.store.bisects import BisectStore
    from orchestrator.store.results import Results

    console, target = make_console(as_json=as_json), Target(runtime.value, hosts, ray)
    run_options = RunOptions(jobs, repeat, fresh, refresh, force, require_gpu)
    request = Request(axis, good, bad, match, every_version, tuple(skip or ()), target.flags)
    with BisectDisplay(console, axis, uses_ray=bool(ray)) as display:
        record = api.bisect_matrix(api.load(file, only or ()), request, results, target, run_options, display)

    if record.verdict:
        console.print()
        console.print(plain_text(record) if console.is_terminal else markdown(record), soft_wrap=True)
        console.print(plain(f"Kept in {BisectStore(Results(results)).report_file(record)}"), soft_wrap=True)
    else:
        message = record.error or "Interrupted. The same command goes on from here."
        make_console(as_json=True).print(plain(message), soft_wrap=True)
    if as_json:
        print_json(record.document())
    raise typer.Exit(record.exit_code)
