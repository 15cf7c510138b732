"""The `run` command."""

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_fixes, print_json


def run(
    file: options.MatrixFile,
    only: options.Only = None,
    shard: options.Shard = None,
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
    """Build and test each cell of a matrix."""
    from orchestrator import api
    from orchestrator.cli.progress import RunDisplay
    from orchestrator.execution.request import RunOptions
    from orchestrator.execution.shards import choose_shard
    from orchestrator.reports.commands import suggested_bisects, suggested_fixes
    from orchestrator.reports.markdown import write_step_summary
    from orchestrator.reports.model import Report
    from orchestrator.reports.terminal import print_report
    from orchestrator.scheduling.connect import Target

    console, target = make_console(as_json=as_json), Target(runtime.value, hosts, ray)
    run_options = RunOptions(jobs, repeat, fresh, refresh, force, require_gpu)
    matrix = api.load(file, only or ())
    part = None if shard is None else choose_shard(matrix, shard)
    with RunDisplay(console, len(part.positions if part else matrix.cells), uses_ray=bool(ray)) as display:
        finished = api.run_matrix(matrix, results, target, run_options, display, part)

    given = target.flags | {"--hosts": hosts, "--ray": ray, "--repeat": repeat > 1 and repeat}
    given["--results"] = results != options.DEFAULT_RESULTS and str(results)
    report = Report(finished, results)
    print_report(console, report, suggested_bisects(finished, file, given))
    print_fixes(console, suggested_fixes(finished, file, given | {"--force": force}))
    if trouble := write_step_summary(report):
        display.notice(trouble)
    if as_json:
        print_json(finished.document())
    raise typer.Exit(finished.exit_code)
