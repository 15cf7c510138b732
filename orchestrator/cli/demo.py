"""The `demo` command."""

from orchestrator.cli import options
from orchestrator.cli.run import run
from orchestrator.support.shipped import MATRICES


def demo(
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
    """Run the quick-start matrix, which finds a real compiler bug."""
    file = MATRICES / "quickstart.yaml"
    run(file, only, runtime, hosts, ray, jobs, results, fresh, refresh, repeat, force, require_gpu, as_json)
