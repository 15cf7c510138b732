"""The `fix` command."""

from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_json

Budget = Annotated[
    int, typer.Option("--budget", min=0, metavar="N", help="Try at most N other cells, to find one that works.")
]


def fix(
    file: options.MatrixFile,
    only: options.Only = None,
    budget: Budget = 4,
    runtime: options.Runtime = options.RuntimeName.auto,
    hosts: options.Hosts = None,
    ray: options.Ray = None,
    results: options.ResultsFolder = options.DEFAULT_RESULTS,
    fresh: options.Fresh = False,
    refresh: options.Refresh = False,
    repeat: options.Repeat = 1,
    force: options.Force = False,
    require_gpu: options.RequireGpu = False,
    as_json: options.Json = False,
) -> None:
    """Write a patch that makes a failing cell build."""
    from orchestrator import api
    from orchestrator.cli.fix_display import FixDisplay
    from orchestrator.execution.request import RunOptions
    from orchestrator.fixing.report import lines_of
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target

    console, target = make_console(as_json=as_json), Target(runtime.value, hosts, ray)
    run_options = RunOptions(None, repeat, fresh, refresh, force, require_gpu)
    matrix = api.load(file, only or ())
    with FixDisplay(console, uses_ray=bool(ray)) as display:
        answer = api.fix_cell(matrix, results, target, run_options, budget, display)

    console.print()
    for number, line in enumerate(lines_of(answer, results)):
        console.print(plain(line, "" if number else "bold"), soft_wrap=True)
    if as_json:
        print_json(answer.document())
    raise typer.Exit(answer.exit_code)
