"""The `explore` command."""

from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_fixes, print_json


def explore(
    file: options.MatrixFile,
    budget: Annotated[
        int | None, typer.Option("--budget", min=1, metavar="N", help="Build at most N cells. Reused ones are free.")
    ] = None,
    thorough: Annotated[bool, typer.Option("--thorough", help="Try every three values together.")] = False,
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
    """Find where a matrix works, by running few of its cells."""
    from orchestrator import api
    from orchestrator.cli.progress import ExploreDisplay
    from orchestrator.execution.request import RunOptions
    from orchestrator.exploration.driver import Limits
    from orchestrator.reports.commands import suggested_fixes
    from orchestrator.reports.markdown import write_step_summary
    from orchestrator.reports.model import Report
    from orchestrator.reports.terminal import print_report
    from orchestrator.scheduling.connect import Target

    console, target = make_console(as_json=as_json), Target(runtime.value, hosts, ray)
    run_options = RunOptions(jobs, repeat, fresh, refresh, force, require_gpu)
    matrix = api.load(file, only or ())
    with ExploreDisplay(console, len(matrix.cells), uses_ray=bool(ray)) as display:
        finished = api.explore_matrix(matrix, results, target, run_options, Limits(budget, thorough), display)

    given = target.flags | {"--hosts": hosts, "--ray": ray, "--repeat": repeat > 1 and repeat, "--force": force}
    given["--results"] = results != options.DEFAULT_RESULTS and str(results)
    report = Report(finished, results)
    print_report(console, report)
    print_fixes(console, suggested_fixes(finished, file, given))
    if trouble := write_step_summary(report):
        display.notice(trouble)
    if as_json:
        print_json(finished.document())
    raise typer.Exit(finished.exit_code)
