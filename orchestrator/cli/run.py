import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_json
from orchestrator.support.text import counted


def run(
    file: options.MatrixFile,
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
    """Build and test each cell of a matrix."""
    from dataclasses import replace
    from functools import partial

    from orchestrator.cli.progress import watching
    from orchestrator.cli.start import started, warn
    from orchestrator.execution.axis_usage import check_axes_are_used
    from orchestrator.execution.context import RunOptions
    from orchestrator.execution.runner import open_context, run_matrix
    from orchestrator.matrix.load import load_matrix
    from orchestrator.publishing.summary import write_step_summary
    from orchestrator.reports.commands import suggested_bisects
    from orchestrator.reports.model import Report
    from orchestrator.reports.terminal import print_report
    from orchestrator.scheduling.connect import Target
    from orchestrator.store.results import Results

    where, console = Target(runtime.value, hosts, ray, refresh), make_console(as_json=as_json)
    # A step may install unpinned packages itself, so --refresh can reuse no result either.
    wishes = RunOptions(jobs, repeat, fresh or refresh, force, require_gpu)
    context = open_context(load_matrix(file, only or ()), Results(results), wishes)
    planned = context.planner.jobs()
    check_axes_are_used(context, partial(warn, console))
    work = counted(len(planned), "cell")
    with started(console, context, where, work) as executor, watching(console, len(planned)) as observer:
        finished = run_matrix(replace(context, listener=observer), executor, planned)

    given = where.flags | {"--hosts": hosts, "--ray": ray, "--repeat": repeat > 1 and repeat}
    given["--results"] = results != options.DEFAULT_RESULTS and str(results)
    report = Report.of(finished, results)
    print_report(console, report, suggested_bisects(finished, file, given))
    if trouble := write_step_summary(report):
        warn(console, trouble)
    if as_json:
        print_json(finished.document())
    raise typer.Exit(finished.exit_code)
