"""`cudamatrix doctor`."""

import sys
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli import options
from orchestrator.cli.output import make_console, print_json
from orchestrator.errors import ExitCode

Image = Annotated[str | None, typer.Option("--image", help="The image in which Docker looks for GPUs.")]


def doctor(
    runtime: options.Runtime = options.RuntimeName.auto,
    hosts: options.Hosts = None,
    ray: options.Ray = None,
    image: Image = None,
    as_json: options.Json = False,
) -> None:
    """Say what each host can run, and how to mend the rest."""
    from orchestrator.reports.terminal import plain
    from orchestrator.scheduling.connect import Target
    from orchestrator.scheduling.doctor import check_hosts
    from orchestrator.support.cache import cache_held

    console = make_console(as_json=as_json)
    checks = []
    with ExitStack() as stack, redirect_stdout(sys.stderr):
        with suppress(OSError):  # one of the checks says what is wrong with the cache
            stack.enter_context(cache_held())
        for check in check_hosts(Target(runtime.value, hosts, ray), image):
            checks.append(check)
            mark = plain("ok      ", "green") if check.ok else plain("missing ", "yellow")
            console.print(mark + plain(f"{check.name:10} {check.detail}", "default"), soft_wrap=True)
            if check.remedy:
                console.print(plain(" " * 19 + check.remedy, "dim"), soft_wrap=True)
    usable = next((check.runtime for check in checks if check.runtime), None)
    if as_json:
        print_json({"runtime": usable, "checks": list(map(asdict, checks))})
    raise typer.Exit(ExitCode.OK if usable else ExitCode.NO_VERDICT)
